"""The experiments of the CodeGRAG and RETROcode papers."""
