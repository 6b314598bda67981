"""Write the scaling report from its raw figures."""

from pathlib import Path

import pandas as pd

from benchmarks.cost_model import C4_BYTES, CORES_EACH, EXECUTORS, projection
from benchmarks.scaling_charts import draw

MODES = ("sequential", "parallel", "distributed", "rounds")
_LOOPBACK = """The cluster is a standalone master and two one-core workers on that same machine. That shows what
separate executors, scheduling and a real shuffle cost. It cannot show a speed-up over `parallel`,
which has the same cores, nor what a network or a shared store costs."""


def _table(runs: pd.DataFrame, keys: dict[str, str]) -> str:
    def cell(own: pd.DataFrame) -> str:
        if own.empty:
            return ""
        rounds = f" ({own.rounds.max()} rounds)" if own.rounds.max() > 1 else ""
        return f"{own.training.mean():.1f} ± {own.training.std():.1f}{rounds}"

    lines = [[*keys.values(), *MODES], ["---:"] * (len(keys) + len(MODES))]
    for values, own in runs.groupby(list(keys)):
        lines.append(
            [
                *(f"{value:,}" for value in values),
                *(cell(own[own["mode"] == mode]) for mode in MODES),
            ]
        )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _first_size(holds: pd.Series) -> str:
    """`holds` says, for each corpus size, whether something is true."""
    lasting = holds[::-1].cummin()[::-1]
    if not lasting.any():
        return "at no size measured"
    return (
        "at every size measured" if lasting.all() else f"from {lasting.idxmax() / 1e6:.3g}M words"
    )


def write_report(
    path: Path, figures: Path, about: str, machine: str, limit: float, loopback: bool
) -> None:
    runs = pd.read_csv(figures, dtype={"merges": str})
    runs["training"] = runs.count_seconds + runs.merge_seconds
    runs["overhead"] = runs.seconds - runs.training
    sequential = runs[runs["mode"] == "sequential"].groupby(["files", "target"]).training.mean()
    runs["speed_up"] = (
        runs.join(sequential.rename("base"), on=["files", "target"]).base / runs.training
    )
    fixed_files = runs.groupby("files").target.nunique().idxmax()
    by_text, by_vocabulary = runs[runs.target == 32_000], runs[runs.files == fixed_files]
    draw(stem := figures.with_suffix(""), by_text, by_vocabulary)
    chart = f"figures/{stem.name}"
    means = by_text.groupby(["mode", "words"]).mean(numeric_only=True)
    one, both, cluster, rounds = (means.loc[mode] for mode in MODES)
    ahead = both.training < 0.9 * one.training.reindex(both.index, fill_value=float("inf"))
    merging = by_vocabulary.groupby(["mode", "target"]).merge_seconds.mean()
    same = (runs.groupby(["files", "target"]).merges.nunique() == 1).all()
    path.write_text(f"""# Scaling

Made by `make scaling ARGS="FOLDER --report {path.name}"`, which resumes when interrupted.
`--master` names your own cluster, and `--help` lists the rest. Raw figures: [{figures.name}](figures/{figures.name}).

## Method

- The corpus is {about}. Words are counted between white space.
- The machine has {machine}. Each configuration is {runs.run.nunique()} whole `spark-submit` runs.
- **Training time** is counting plus merging, from `run.json`, as mean ± standard deviation in seconds. It
  includes starting the Python workers, but not starting the JVM or exporting.
- `rounds` is the distributed mode with `--driver-symbols` at a tenth of the symbols.
- In each mode the corpus grows fourfold, for at least three sizes, until a run trains for over {limit:g} s
  or the files run out.
- {"All runs of a corpus and size gave the same vocabulary and merges." if same else "THE RESULTS DIFFER BETWEEN RUNS."}

{_LOOPBACK if loopback else "The cluster is one of the user's own, and its memory is not counted."}

## By text, at 32,000 tokens

{_table(by_text, {"files": "Files", "words": "Words", "distinct_words": "Distinct"})}

## By vocabulary, on {fixed_files} files

{_table(by_vocabulary, {"target": "Asked for", "vocab_size": "Tokens"})}

## Time

![Training time against corpus and vocabulary]({chart}-time.png)

The smallest corpus takes {both.training.iloc[0]:.1f} s in parallel, nearly all of it for starting workers and loading kernels.
Beyond that, time grows in step with the text. The vocabulary matters little in one round: late merges
have few occurrences, so {by_vocabulary.target.max():,} tokens take {merging["parallel"].iloc[-1]:.1f} s to merge and {by_vocabulary.target.min():,} take {merging["parallel"].iloc[0]:.1f} s.
With rounds forced it matters more, since each further round has a fixed price.

## Speed-up

![Speed-up over the sequential mode]({chart}-speed-up.png)

Parallel beats sequential by a tenth or more {_first_size(ahead)}, and reaches {both.speed_up.max():.2f} times its speed.
Below that, the fixed costs leave little to share. The distributed mode reaches {cluster.speed_up.max():.2f} times.
Rounds are for words that do not fit the driver, never for speed.

## Time by stage

![Time by stage in each mode]({chart}-stages.png)

Start-up and export take about {both.overhead.mean():.0f} s on one machine and {cluster.overhead.mean():.0f} s on the cluster, whatever the corpus.
That dominates small runs: in parallel, training outweighs it {_first_size(both.training > both.overhead)}.
`train()` in Python has no such cost. Merging follows the distinct words, which grow more slowly than
the text. A forced round costs about {(rounds.merge_seconds / rounds.rounds).iloc[0]:.1f} s on the smallest corpus, mostly for scheduling its jobs.

## Memory

![Peak memory against corpus and vocabulary]({chart}-memory.png)

This is the peak sum of resident memory over Python, the JVMs and the workers, sampled four times a
second. In parallel it goes from {both.peak_mb.iloc[0]:,.0f} MB to {both.peak_mb.iloc[-1]:,.0f} MB while the text grows {both.text_bytes.iloc[-1] / both.text_bytes.iloc[0]:.0f} times:
text is streamed, and only distinct words are held. A cluster adds a JVM for each of its parts.

## Projection: all of English C4

**This is a projection, not a measurement.** It carries fits on at most {by_text.text_bytes.max() / 1e9:.1f} GB to {C4_BYTES / 1e9:.0f} GB of plain text,
on {EXECUTORS} executors of {CORES_EACH} such cores, with 32,000 tokens and the default budget. The exponent for rounds is from
[the algorithm's model](algorithm.md#rounds). It leaves out the network, gzip, and scheduling hundreds of tasks in each job.

{projection(by_text)}
""")
