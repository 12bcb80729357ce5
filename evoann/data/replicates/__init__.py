"""Which rows are one sample. A model that is tested on a replicate of a training row gets a false score.

Grouping rows wrongly costs a slightly low score, and missing replicates gives a false one, so doubt favours grouping.
"""

from evoann.data.replicates.groups import Groups, find_groups

__all__ = ["Groups", "find_groups"]
