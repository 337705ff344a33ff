"""The largest inputs that kigi accepts. docs/limits.md lists them for users."""

MAX_COLUMNS = 1_000_000
MAX_CLUSTER_ROWS = 2**30 - 1  # Past this, a histogram's cell has no bits left for hessians.
MAX_CLASSES = 1_000
MAX_TARGETS = 1_000
MAX_LABELS = 1_000_000
MAX_TARGET = 1e100  # Its square, summed over many rows, still fits in a float.
MAX_SHAP_VALUES = 500_000_000  # Rows × columns × outputs in one explanation: 4 GB.
MAX_FILE_COLUMNS = 100_000
MAX_LINE_BYTES = 64 << 20
MAX_SHEET_CELLS = 50_000_000  # From A1 to the last row and column in use.
SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384  # Excel's own.
MAX_WORKBOOK_BYTES = 2 << 30  # Unpacked.
MAX_UNPACKED_BYTES = 16 << 30  # Of a compressed file, which is unpacked on disk.
MAX_HORIZON = 10_000
MAX_SERIES = 100_000
MAX_FORECASTS = 20_000_000  # Series × horizon.
MAX_HISTORY = 20_000  # Steps of a series. Older ones would carry no weight.
MAX_SERIES_STEPS = 100_000_000  # Of all series together, with their gaps.
