"""The agent-based model of a tumour and macrophages of Bull and Byrne (2023)."""
