"""The `atlases` command."""

from itertools import groupby

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.builtin import BUILTIN
from neuromultiscale.atlas.sources import DownloadedLabels
from neuromultiscale.errors import listing
from neuromultiscale.study.inputs.options import AtlasesOptions
from neuromultiscale.study.notes import Say


def _describe_labels(atlas: Atlas, say: Say) -> None:
    bundled = []
    for kind, source in atlas.sources.items():
        if isinstance(source, DownloadedLabels):
            path = source.file.path
            state = "in" if path.exists() else "downloaded on first use, into"
            say(f"  {kind.capitalize()} labels: {state} {path.parent}")
        else:
            bundled.append(kind)
    if bundled:
        say(f"  Bundled labels: {listing(bundled)}")


def run_atlases(options: AtlasesOptions, say: Say) -> None:
    """Atlases that differ only in their resolution are listed together."""
    for about, alike in groupby(BUILTIN, lambda name: BUILTIN[name].about):
        names = list(alike)
        builtin = BUILTIN[names[-1]]
        atlas = builtin.load()
        say(f"{listing(names, len(names))}\n  {builtin.citation}. {about}")
        counts = ", ".join(f"{level} ({n:,})" for level, n in atlas.hierarchy.nunique().items())
        say(f"  Levels{f' of {atlas.name}' if len(names) > 1 else ''}: {counts}")
        _describe_labels(atlas, say)
    say("+ joins a cortical and a subcortical atlas, as in gordon333+aseg.")
    say("--atlas also takes a label file: a dlabel, a volume, or one for each hemisphere.")
