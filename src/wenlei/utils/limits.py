"""Input size limits, as documented in docs/data.md."""

MAX_DOCUMENT_CHARACTERS = 2_000_000
MAX_CLASSES = 5_000
MAX_MODEL_BYTES = 4 * 2**30
MAX_ROW_CHARACTERS = 16_000_000  # the longest document, in six-character JSON escapes
MAX_NESTING_DEPTH = 100  # of JSON values and XML elements
MAX_COLUMNS = 16_384
# Workbooks and JSON arrays are loaded into memory; other formats are streamed.
MAX_UNPACKED_BYTES = 2**30
MAX_SHEET_CELLS = 50_000_000
MAX_SPARSE_SHEET_CELLS = 5_000_000  # for a nearly empty sheet with a distant stray cell
MAX_MALFORMED_FRACTION = 0.01
