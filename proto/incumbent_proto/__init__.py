"""What client and server agree on: the protocol, its errors and limits, and the layout of a store's folder."""

from incumbent_proto.v1 import incumbent_pb2 as pb

__all__ = ["pb"]
