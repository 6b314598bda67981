import argparse, sys


def main(argv=None):
    from bpe_core._settings import Settings
    from bpe_core._progress import Progress
    from bpe_core.corpus._files import list_files
    from bpe_core.export._spec import untrained_spec, trained_spec
    from bpe_core.spark._session import spark_session
    from bpe_core.spark._training import train_on_files
    import json, time

    p = Progress()
    s = Settings.of(json.loads(sys.argv[1]))
    spec = untrained_spec(s)
    t = time.time()
    with spark_session("train", s.mode, s.master) as spark:
        print("start", time.time() - t)
        v, st = train_on_files(spark, list_files(s.input), s, spec, p)
        print(st, p.timings())
    print(
        trained_spec(spec, v)["model"]["merges"]
        == json.load(open("/tmp/b/hf.json"))["model"]["merges"],
        p.timings(),
    )
