"""Input past these limits is refused at once."""

RANK = 32
ELEMENTS = 2**48
TENSORS = 4096
EXPRESSION_CHARS = 8192
HEADER_BYTES = 2**20
UNITS = 1024  # translation units of a bundle
BLOCK_DIM = 65535
COPY_BYTES = 2**21 - 1  # the blockLen of DataCopyPad
SIMULATION_BYTES = 4 * 2**30
CASE_SIMULATION_BYTES = 64 * 2**20  # of each row of a case file, unless raised
