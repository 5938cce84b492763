import pytest
import torch

from tests.training.toys import write_toy_dataset


@pytest.fixture(scope="package", autouse=True)
def _single_threaded_torch():
    """Multithreading is slower for networks this small."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


@pytest.fixture
def data_directory(tmp_path):
    """A data directory that contains the dataset `toys`."""
    write_toy_dataset(tmp_path / "data" / "toys")
    return tmp_path / "data"
