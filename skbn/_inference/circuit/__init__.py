"""A whole small network as one arithmetic circuit, which many rows pass through side by side.

Subgroups differ from row to row, so planning them costs more than their arithmetic. The circuit
does the arithmetic of the unpruned network instead, but it is the same for every row, and so runs
in vector instructions.
"""
