"""Add predictions to an xlsx workbook by editing its XML, which preserves all other content."""
