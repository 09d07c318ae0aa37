# Python's sqlite3 binds an int, float, str or bytearray at once. For any other value it first looks
# for an adapter, which takes longer than SQLite takes to insert it (benchmarks/test_import.py).

from cpython.object cimport PyObject
from libc.math cimport NAN

cdef object _NULL = NAN  # SQLite stores it as NULL.


def sql_parameters(rows, dict replacements):
    """The values of all these rows in one list, each in a type that is quick to bind.

    Any `replacements` take the place of all the values that are bytes.
    """
    cdef list values = []
    cdef Py_ssize_t i
    for row in rows:  # Sorted rows lie all over memory.
        for i in range(len(row) if isinstance(row, tuple) else 0):
            rf_prefetch(held_tuple_item(<PyObject*>row, i))
    for row in rows:
        for value in row:
            if value is None:
                value = _NULL
            elif type(value) is bytes:
                value = bytearray(value) if replacements is None else replacements[value]
            values.append(value)
    return values
