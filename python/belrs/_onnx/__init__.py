"""A fitted model as an ONNX graph of standard operators.

`model` declares the inputs and outputs, and receives the encoding of the inputs as an argument.
`network` and `trees` compute the scores from the encoded features and the network's named arrays.
"""

from .model import export_model, name_inputs
from .routes import RouteState

__all__ = ["RouteState", "export_model", "name_inputs"]
