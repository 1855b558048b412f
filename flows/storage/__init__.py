"""Local folders and S3 behind one interface, so that the pipeline never asks which it has."""

from .base import Stamp, Storage
from .local import LocalStorage

__all__ = ["Stamp", "Storage", "storage_for"]


def storage_for(location: str) -> Storage:
    """Return the storage that holds a path or an ``s3://`` URL."""
    if location.startswith("s3://"):
        from .s3 import S3Storage  # half a second that local runs need not spend

        return S3Storage()
    return LocalStorage()
