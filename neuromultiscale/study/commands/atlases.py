"""The `atlases` command."""

from neuromultiscale.atlas.builtin import BUILTIN
from neuromultiscale.atlas.downloads import Download
from neuromultiscale.study.inputs.options import AtlasesOptions
from neuromultiscale.study.notes import Say


def run_atlases(options: AtlasesOptions, say: Say) -> None:
    for name, builtin in BUILTIN.items():
        atlas = builtin.load()
        say(f"{name}\n  {builtin.about}")
        counts = atlas.hierarchy.nunique()
        say("  Levels: " + ", ".join(f"{count} {level}s" for level, count in counts.items()))
        for kind, source in atlas.sources.items():
            where = "bundled"
            if isinstance(source, Download):
                state = "in" if source.path.exists() else "downloaded on first use, into"
                where = f"{state} {source.path.parent}"
            say(f"  {kind.capitalize()} labels: {where}")
    say("--atlas also takes a dlabel, a GIFTI label pair or a NIfTI label image.")
