"""Whose meshes and labels a report's figures use."""

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.builtin import BUILTIN
from neuromultiscale.features.layout import Layout
from neuromultiscale.plotting.structures import structure_parcels
from neuromultiscale.plotting.tables import atlas_of
from neuromultiscale.plotting.views import is_drawable, mesh_of

_HCP = (
    "The cortical mesh is under the HCP Open Access Data Use Terms, which ask for this "
    "acknowledgement: Data were provided [in part] by the Human Connectome Project, WU-Minn "
    "Consortium (Principal Investigators: David Van Essen and Kamil Ugurbil; 1U54MH091657) funded "
    "by the 16 NIH Institutes and Centers that support the NIH Blueprint for Neuroscience "
    "Research; and by the McDonnell Center for Systems Neuroscience at Washington University."
)
_SUBCORTEX = (
    "The subcortical meshes were made from FreeSurfer's structures (Fischl et al. 2002), as the "
    "HCP Pipelines label them."
)
_FREESURFER = "Its labels are adapted from FreeSurfer's, under the FreeSurfer Software License."
_SOURCES = {
    "desikan": f"{_FREESURFER} Those on fs_LR come from the ENIGMA Toolbox (Larivi\u00e8re et al. "
    "2021), and those in the volume from abagen.",
    "dkt": _FREESURFER,
    "destrieux": _FREESURFER,
}


def figure_credits(where: Atlas | Layout | None) -> list[str]:
    """Return a few sentences for each source of the figures of an atlas or a layout."""
    if where is None:
        return []
    credits = []
    atlas = atlas_of(where)
    if atlas and is_drawable(atlas):
        for name in [part.name for part in atlas.parts or [atlas] if part.is_builtin]:
            cited = f"The atlas {name} is that of {BUILTIN[name].citation}."
            credits.append(f"{cited} {_SOURCES.get(name, '')}".strip())
        if structure_parcels(atlas):
            credits.append(_SUBCORTEX)
    return [*credits, _HCP] if mesh_of(where) else credits
