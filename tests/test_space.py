import pytest

from evoann import EvoANNError
from evoann.search.space import FOLDER, load_space


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.toml")), ids=lambda path: path.stem)
def test_a_shipped_space_loads_by_name_and_by_path(path):
    assert load_space(path.stem) == load_space(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("widht = [4, 8]", "'widht'. Did you mean 'width'"),
        ("width = [8, 4]", r"width.*empty.*\[4, 8\]"),
        ("activations = []", "activations.*at least one"),
        ("activations = ['rellu']", "activations.*'relu'"),
        ("codings = ['bins']", "codings.*bins8"),
        ("depth = [0, 11]", "depth.*10"),
        ("depth = [1, 2, 3]", r"depth = \[0, \d\]"),
        ("learning_rate = [0, 1]", "learning_rate.*greater than 0"),
        ("[[start]]\nhiden = [3]", "'start.hiden'. Did you mean 'hidden'"),
        ("width = [", "not valid TOML"),
    ],
)
def test_an_error_names_file_key_and_fix(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(EvoANNError, match=rf"mine\.toml.*{message}"):
        load_space(path)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(EvoANNError, match="wine-bp"):
        load_space("winebp")


def test_a_start_takes_a_genome_files_keys_and_the_shorter_ones():
    starts = [{"kind": "radial", "shape": "gauss"}, {"kind": "dense", "hidden": [4, 4], "activations": ["tanh"]}]
    shorter = [{"radial": "gauss"}, {"hidden": [4, 4], "activation": "tanh"}]
    assert load_space({"start": starts}) == load_space({"start": shorter})
    assert [each.genome.structure for each in load_space({"start": starts}).start] == ["1000 gauss radial", "4-4 tanh"]
