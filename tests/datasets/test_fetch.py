import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from skbn.datasets import fetch_kidney_cancer, fetch_pancancer

pytestmark = pytest.mark.usefixtures("mirror")


def test_kidney_tables_equal_the_reference_copies(load_table):
    kidney = fetch_kidney_cancer()
    for name, data, target in [
        ("kidney_tcga", kidney.data, kidney.target),
        ("kidney_korea", kidney.korea_data, kidney.korea_target),
    ]:
        X, y = load_table(name)
        assert_frame_equal(data, X)
        assert_series_equal(target, y)
    assert kidney.groups.nunique() == 718
    assert kidney.target_names == ["ccRCC", "pRCC"]


def test_string_pairs_use_the_tables_spelling():
    kidney = fetch_kidney_cancer()
    pairs = kidney.interactions.set_index(["gene_a", "gene_b"])["score"]
    assert len(pairs) == 648
    assert {gene for pair in pairs.index for gene in pair} <= set(kidney.feature_names)
    assert pairs["JUB", "MLL3"] == 0.903  # AJUBA and KMT2C to STRING


def test_pancancer_tables_equal_the_reference_copies(load_table, data_folder):
    pancancer = fetch_pancancer()
    X, y = load_table("pancancer")
    clusters = pd.read_csv(data_folder / "tables/pancancer_clusters.csv.gz", index_col="sample")
    assert_frame_equal(pancancer.data, X)
    assert_series_equal(pancancer.target, y)
    assert_series_equal(pancancer.clusters, clusters["cluster"])


def test_files_are_downloaded_once_into_data_home(mirror, tmp_path):
    fetch_kidney_cancer(data_home=tmp_path / "elsewhere")
    assert len(mirror.requests) == len(list((tmp_path / "elsewhere/skbn").iterdir())) == 6
    X, y = fetch_kidney_cancer(data_home=tmp_path / "elsewhere", return_X_y=True)
    assert len(mirror.requests) == 6
    assert len(X) == len(y) == 758


def test_nothing_is_downloaded_unless_allowed(mirror):
    with pytest.raises(OSError, match="download_if_missing"):
        fetch_pancancer(download_if_missing=False)
    assert not mirror.requests


def test_a_damaged_copy_is_replaced(mirror, tmp_path):
    fetch_kidney_cancer(return_X_y=True)
    (tmp_path / "home/skbn/kirp.rda").write_bytes(b"damaged")
    X, _ = fetch_kidney_cancer(return_X_y=True)
    assert len(X) == 758
    assert [path[-8:] for path in mirror.requests] == ["kirc.rda", "kirp.rda", "kirp.rda"]


def test_a_wrong_download_is_refused_and_not_kept(mirror, tmp_path):
    mirror.files = {path: content[:-1] for path, content in mirror.files.items()}
    with pytest.raises(OSError, match="SHA-256"):
        fetch_pancancer()
    assert not list((tmp_path / "home").rglob("*.txt"))


def test_the_argument_overrides_the_environment(mirror):
    with pytest.raises(OSError, match=r"Cannot download .*/absent/cbg-ethz/.*404.*SKBN_DATA_URL"):
        fetch_pancancer(base_url=f"{mirror.url}/absent/")
