"""`TCubeTiling`, which the vendor's `Matmul` object reads (asc-devkit 0da921b91, matmul_tilingdata.h)."""

from tiling.structs.layout import Field, Struct

_NAMES = """
    usedCoreNum M N Ka Kb singleCoreM singleCoreN singleCoreK baseM baseN baseK depthA1 depthB1 stepM stepN
    isBias transLength iterateOrder shareMode shareL1Size shareL0CSize shareUbSize batchM batchN singleBatchM
    singleBatchN stepKa stepKb depthAL1CacheUB depthBL1CacheUB dbL0A dbL0B dbL0C
    ALayoutInfoB ALayoutInfoS ALayoutInfoN ALayoutInfoG ALayoutInfoD
    BLayoutInfoB BLayoutInfoS BLayoutInfoN BLayoutInfoG BLayoutInfoD
    CLayoutInfoB CLayoutInfoS1 CLayoutInfoN CLayoutInfoG CLayoutInfoS2 BatchNum mxTypePara
"""
CUBE_FIELDS = tuple(_NAMES.split())
CUBE_TILING = Struct("TCubeTiling", tuple(Field(name, "int32_t") for name in CUBE_FIELDS))
