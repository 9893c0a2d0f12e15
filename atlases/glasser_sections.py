"""The 22 cortical sections of Glasser et al. (2016), and the areas whose main section each is.

The paper has no lobes. We put each section whole in the lobe that holds most of it. Three sections
lie on both sides of the central sulcus, and with premotor cortex they are the sensorimotor lobe.
"""

SECTIONS = {
    "Occipital": {
        "PrimaryVisual": "V1",
        "EarlyVisual": "V2 V3 V4",
        "DorsalStreamVisual": "IPS1 V3A V3B V6 V6A V7",
        "VentralStreamVisual": "FFC PIT V8 VMV1 VMV2 VMV3 VVC",
        "MTComplex": "FST LO1 LO2 LO3 MST MT PH V3CD V4t",
    },
    "Sensorimotor": {
        "SomatosensoryMotor": "1 2 3a 3b 4",
        "ParacentralMidCingulate": "24dd 24dv 5L 5m 5mv 6ma 6mp SCEF",
        "Premotor": "55b 6a 6d 6r 6v FEF PEF",
        "PosteriorOpercular": "43 FOP1 OP1 OP2-3 OP4 PFcm",
    },
    "Parietal": {
        "SuperiorParietal": "7AL 7Am 7PC 7PL 7Pm AIP LIPd LIPv MIP VIP",
        "InferiorParietal": "IP0 IP1 IP2 PF PFm PFop PFt PGi PGp PGs",
        "PosteriorCingulate": "23c 23d 31a 31pd 31pv 7m DVT PCV POS1 POS2 ProS RSC d23ab v23ab",
    },
    "Temporal": {
        "EarlyAuditory": "A1 LBelt MBelt PBelt RI",
        "AuditoryAssociation": "A4 A5 STGa STSda STSdp STSva STSvp TA2",
        "MedialTemporal": "EC H PHA1 PHA2 PHA3 PeEc PreS",
        "LateralTemporal": "PHT TE1a TE1m TE1p TE2a TE2p TF TGd TGv",
        "TemporoParietoOccipital": "PSL STV TPOJ1 TPOJ2 TPOJ3",
    },
    "Insular": {
        "InsularFrontalOpercular": "52 AAIC AVI FOP2 FOP3 FOP4 FOP5 Ig MI PI Pir PoI1 PoI2",
    },
    "Frontal": {
        "AnteriorCingulateMedialPrefrontal": (
            "10r 10v 25 33pr 8BM 9m a24 a24pr a32pr d32 p24 p24pr p32 p32pr s32"
        ),
        "OrbitalPolarFrontal": "10d 10pp 11l 13l 47m 47s OFC a10p a47r p10p pOFC",
        "InferiorFrontal": "44 45 47l IFJa IFJp IFSa IFSp p47r",
        "DorsolateralPrefrontal": "46 8Ad 8Av 8BL 8C 9-46d 9a 9p SFL a9-46v i6-8 p9-46v s6-8",
    },
}
