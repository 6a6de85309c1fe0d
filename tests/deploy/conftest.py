import pytest

from wenlei.batch.ray_runner import LOCAL, connect_ray


@pytest.fixture(scope="module")
def ray_address():
    """Start a private Ray cluster on loopback. Subprocesses inherit its environment and can join it."""
    with connect_ray(LOCAL, cores=1):
        import ray

        yield ray.get_runtime_context().gcs_address
