"""What a run found, as DataFrames and figures. Only the figures import matplotlib."""

from evoann.inspection.drawings import figure, figures
from evoann.inspection.findings import Findings
from evoann.inspection.genome_file import save_genome
from evoann.inspection.genomes import Genomes
from evoann.inspection.listing import runs
from evoann.inspection.small import SmallNetwork

__all__ = ["Findings", "Genomes", "SmallNetwork", "figure", "figures", "runs", "save_genome"]
