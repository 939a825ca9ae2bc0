"""Starts the Python kernel. The protocol is described in ../kernel.go."""

from fumehood_kernel.loop import serve

serve()
