"""The lobe of each of FreeSurfer's cortical parcels."""

# These follow Desikan et al. (2006). DKT has the same parcels, less three.
DESIKAN = {
    "Frontal": (
        "caudalmiddlefrontal frontalpole lateralorbitofrontal medialorbitofrontal paracentral "
        "parsopercularis parsorbitalis parstriangularis precentral rostralmiddlefrontal "
        "superiorfrontal"
    ),
    "Parietal": "inferiorparietal postcentral precuneus superiorparietal supramarginal",
    "Temporal": (
        "bankssts entorhinal fusiform inferiortemporal middletemporal parahippocampal "
        "superiortemporal temporalpole transversetemporal"
    ),
    "Occipital": "cuneus lateraloccipital lingual pericalcarine",
    "Cingulate": (
        "caudalanteriorcingulate isthmuscingulate posteriorcingulate rostralanteriorcingulate"
    ),
    "Insular": "insula",
}

# Parcels on both banks of the central sulcus are neither frontal nor parietal, so they and the two
# central gyri have a lobe of their own.
DESTRIEUX = {
    "Frontal": (
        "G_and_S_frontomargin G_and_S_transv_frontopol G_front_inf-Opercular G_front_inf-Orbital "
        "G_front_inf-Triangul G_front_middle G_front_sup G_orbital G_rectus Lat_Fis-ant-Horizont "
        "Lat_Fis-ant-Vertical S_front_inf S_front_middle S_front_sup S_orbital_lateral "
        "S_orbital_med-olfact S_orbital-H_Shaped S_precentral-inf-part S_precentral-sup-part "
        "S_suborbital"
    ),
    "Central": "G_and_S_paracentral G_and_S_subcentral G_postcentral G_precentral S_central",
    "Parietal": (
        "G_pariet_inf-Angular G_pariet_inf-Supramar G_parietal_sup G_precuneus "
        "S_interm_prim-Jensen S_intrapariet_and_P_trans S_postcentral S_subparietal"
    ),
    "Temporal": (
        "G_oc-temp_lat-fusifor G_oc-temp_med-Parahip G_temp_sup-G_T_transv G_temp_sup-Lateral "
        "G_temp_sup-Plan_polar G_temp_sup-Plan_tempo G_temporal_inf G_temporal_middle "
        "Pole_temporal S_collat_transv_ant S_oc-temp_lat S_oc-temp_med_and_Lingual "
        "S_temporal_inf S_temporal_sup S_temporal_transverse"
    ),
    "Occipital": (
        "G_and_S_occipital_inf G_cuneus G_occipital_middle G_occipital_sup G_oc-temp_med-Lingual "
        "Pole_occipital S_calcarine S_collat_transv_post S_oc_middle_and_Lunatus "
        "S_oc_sup_and_transversal S_occipital_ant S_parieto_occipital"
    ),
    "Cingulate": (
        "G_and_S_cingul-Ant G_and_S_cingul-Mid-Ant G_and_S_cingul-Mid-Post G_cingul-Post-dorsal "
        "G_cingul-Post-ventral G_subcallosal S_cingul-Marginalis S_pericallosal"
    ),
    "Insular": (
        "G_Ins_lg_and_S_cent_ins G_insular_short Lat_Fis-post S_circular_insula_ant "
        "S_circular_insula_inf S_circular_insula_sup"
    ),
}
