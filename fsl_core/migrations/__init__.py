"""All that fsl knows of the past of its stored formats."""
