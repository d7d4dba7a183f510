"""Whether tensors' shapes fit, and the shapes that operations give, with symbolic and unknown dimensions."""

from quotient.shapes.broadcasting import broadcast
from quotient.shapes.compatibility import compatible, most_specific
from quotient.shapes.model import Compatibility, Shape, ShapeError
from quotient.shapes.reshaping import reshape

__all__ = ["Compatibility", "Shape", "ShapeError", "broadcast", "compatible", "most_specific", "reshape"]
