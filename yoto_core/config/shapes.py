"""The model sizes that can be named."""

from yoto_core.interfaces.architecture import Shape

SIZES = {
    "tiny": Shape(2, 64, 4, 4, 176),
    "small": Shape(4, 88, 4, 4, 242),
    "10M": Shape(6, 384, 6, 2, 1024),
    "18M": Shape(6, 512, 8, 2, 1408),
    "26M": Shape(9, 512, 8, 2, 1408),
    "38M": Shape(9, 640, 10, 2, 1664),
    "50M": Shape(8, 768, 12, 4, 2048),
    "104M": Shape(16, 768, 12, 4, 2048),
}
# The `model` settings that change a named size.
SIZE_SETTINGS = ("layers", "width", "heads", "kv_heads", "hidden")
