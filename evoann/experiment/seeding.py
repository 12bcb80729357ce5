"""--from: starting the final search from an earlier run's genomes, without making its score another model's."""

from evoann.data.replicates.partitions import equal_rows
from evoann.errors import EvoANNError
from evoann.experiment.data import RunData
from evoann.families.genome import Genome
from evoann.runs import Run
from evoann.scoring.overlap import near_copies


def earlier_structures(earlier: Run, data: RunData) -> tuple[Genome, ...]:
    """Its best genomes' codings, layers and training.

    Their choice of inputs is left behind. The outer searches cannot have it, so their score would be that of models
    with other inputs than the saved one.
    """
    structures = earlier.state().best_structures()
    if not structures:
        raise EvoANNError(f"{earlier.folder} has no genomes yet. Continue it with: evoann resume {earlier.folder}")
    if _may_have_seen_test_rows(earlier, data):
        raise EvoANNError(
            f"{earlier.folder} may have been trained on the test rows, and its genomes would carry that into the "
            "score. Leave out --from, or give a run on this training table alone."
        )
    return structures


def _may_have_seen_test_rows(earlier: Run, data: RunData) -> bool:
    if data.test is None:
        return False
    record, sample = earlier.record.data, earlier.sample()
    if record.fingerprints == data.fingerprints:  # it had to pass this very check
        return not earlier.record.held_out
    if earlier.record.settings.starts or earlier.record.settings.genome:  # those came from elsewhere
        return True
    if record.fingerprints[0] == data.fingerprints[0]:
        return False
    schema, theirs = data.table.schema, {name: i for i, name in enumerate(record.names)}
    shared = [
        i
        for i, name in enumerate(schema.names)
        if name in theirs and schema.levels[i] is None and name not in record.reading.levels
    ]
    if not shared or len(sample.y) < record.rows:  # it keeps too little of its table to clear it
        return not theirs.keys().isdisjoint(schema.names)
    seen = sample.values[:, [theirs[schema.names[i]] for i in shared]]
    return bool(near_copies(seen, equal_rows(seen), data.test.table.values[:, shared]).any())
