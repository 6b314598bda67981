"""Normalizers, pre-tokenizers and frozen Unicode tables. Private."""
