"""Turns a launch's arguments into a signature for cuTile's front end, and into the kernel's own.

cuTile does both in native code that needs a GPU. An array becomes a pointer, its sizes and its
strides; a list of arrays a table with a row of those for each; and a constant nothing.
"""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import cuda.tile as ct
import numpy as np
from cuda.tile import compilation

from lockstep.errors import ArgumentError
from lockstep.ptx import View, view_of

_INT, _BOOL = 0, 6  # DLPack's type codes
_OFFSET_BITS = 40  # LOCKSTEP_TILE_OFFSET_BITS


@dataclasses.dataclass(eq=False)
class _Array:
    name: str
    dtype: Any  # cuTile's
    view: View
    is_writeable: bool
    group: list["_Array"]  # all whose memory its own meets, however indirectly

    @property
    def end(self) -> int:
        if 0 in self.view.shape:
            return self.view.address
        pairs = zip(self.view.shape, self.view.strides, strict=True)
        count = 1 + sum((size - 1) * stride for size, stride in pairs)
        return self.view.address + count * self.view.bits // 8

    def may_alias_itself(self) -> bool:
        reach = 1
        for stride, size in sorted(zip(self.view.strides, self.view.shape, strict=True)):
            if size > 1 and stride < reach:
                return True
            reach += (size - 1) * stride
        return False


class Argument(NamedTuple):
    """One of the entry's: a flat array, or a scalar."""

    name: str
    view: View
    is_writeable: bool = True


def _is_array(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(value, np.ndarray) or (torch is not None and isinstance(value, torch.Tensor))


def _tile_dtype(dtype: Any, name: str) -> Any:
    """NumPy, ml_dtypes and PyTorch name their types as cuTile does."""
    spelled = str(dtype).removeprefix("torch.")
    found = getattr(ct, "bool_" if spelled == "bool" else spelled, None)
    if not isinstance(found, ct.DType):
        raise ArgumentError(f"{name} has the type {spelled}, which cuTile lacks")
    return found


def _read_array(value: Any, name: str) -> _Array:
    dtype = _tile_dtype(value.dtype, name)
    if isinstance(value, np.ndarray):
        if not value.flags.aligned or any(step % value.itemsize for step in value.strides):
            raise ArgumentError(f"{name} is not aligned to its elements")
        strides = tuple(step // value.itemsize for step in value.strides)
        code = view_of(np.empty(0, value.dtype)).code
        view = View(value.ctypes.data, code, 8 * value.itemsize, value.shape, strides)
    else:
        view = view_of(value)
    if any(stride < 0 for stride in view.strides):
        raise ArgumentError(f"{name} has a negative stride, which cuTile does not take")
    if view.bits == 8:
        view = view._replace(code=_INT)  # truth values and small floats go as their bits
    is_writeable = not isinstance(value, np.ndarray) or value.flags.writeable
    return _Array(name, dtype, view, is_writeable, [])


def _leaves(value: Any, name: str) -> list[tuple[str, Any]]:
    if isinstance(value, tuple | list):
        return [leaf for i, item in enumerate(value) for leaf in _leaves(item, f"{name}[{i}]")]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value)]
        return [leaf for each in names for leaf in _leaves(getattr(value, each), f"{name}.{each}")]
    return [(name, value)]


def _group_by_memory(arrays: Sequence[_Array]) -> None:
    group: list[_Array] = []
    end = 0
    for array in sorted(arrays, key=lambda array: array.view.address):
        if array.view.address >= end:
            group = []
        group.append(array)
        array.group = group
        end = max(end, array.end)


def _constant(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, type) and issubclass(value, np.generic):
        value = np.dtype(value)
    is_foreign_dtype = isinstance(value, np.dtype) or type(value).__name__ == "dtype"
    return _tile_dtype(value, "a constant") if is_foreign_dtype else value


class Arguments:
    """`signature` and `entry` are all that a launch needs."""

    def __init__(self, kernel: Any, values: Sequence[Any]) -> None:
        function = kernel._annotated_function
        names = list(function.pysig.parameters)
        if not isinstance(values, Sequence):
            raise ArgumentError(f"the arguments come in a tuple, not as {type(values).__name__}")
        if len(values) != len(names):
            raise ArgumentError(
                f"{function.pyfunc.__name__} takes ({', '.join(names)}), and got {len(values)} "
                f"argument{'' if len(values) == 1 else 's'}"
            )
        given = list(zip(names, values, function.parameter_annotations, strict=True))
        leaves = [leaf for name, value, _ in given for leaf in _leaves(value, name)]
        self._arrays = {name: _read_array(leaf, name) for name, leaf in leaves if _is_array(leaf)}
        _group_by_memory(list(self._arrays.values()))
        self._parameters: list[Argument] = []
        self._others: list[Argument] = []
        self._holders: dict[tuple[int, Any], int] = {}  # into _others, by group and type
        # Where an address belongs once the parameters are counted: the words, which of them, the
        # array's holder, and its offset in that.
        self._addresses: list[tuple[np.ndarray[Any, Any], Any, int, int]] = []
        self._kept: list[Any] = []

        constraints = [self._add(*each) for each in given]
        for words, index, holder, offset in self._addresses:
            words[index] = ((len(self._parameters) + holder + 1) << _OFFSET_BITS) + offset
        self.entry = (*self._parameters, *self._others)
        convention = compilation.CallingConvention.cutile_python_v3()
        self.signature = compilation.KernelSignature(constraints, convention)

    def _add(self, name: str, value: Any, annotation: Any) -> Any:
        if isinstance(value, tuple):
            notes = getattr(
                annotation, "items", [getattr(annotation, "each", annotation)] * len(value)
            )
            if len(notes) != len(value):
                raise ArgumentError(
                    f"{name} has {len(value)} items, and its annotation {len(notes)}"
                )
            return tuple(self._add(f"{name}[{i}]", item, notes[i]) for i, item in enumerate(value))
        if annotation.KIND != "leaf":
            raise ArgumentError(f"{name} is annotated as a tuple, and is a {type(value).__name__}")
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value)]
            fields = [
                self._add(f"{name}.{each}", getattr(value, each), annotation) for each in names
            ]
            return compilation.DataclassConstraint(type(value), fields)
        if isinstance(value, list):
            return self._add_list(name, value, annotation.list and annotation.list.element)
        if name in self._arrays:
            return self._add_array(self._arrays[name], annotation.array)
        if annotation.constant or not isinstance(value, int | float | np.number | np.bool_):
            try:
                return compilation.ConstantConstraint(_constant(value))
            except TypeError:
                raise ArgumentError(
                    f"{name} is a {type(value).__name__}, which no kernel takes"
                ) from None
        if annotation.scalar:
            dtype = np.dtype(annotation.scalar.dtype.name)
        elif isinstance(value, float):
            dtype = np.dtype("float32")
        elif isinstance(value, np.generic):
            dtype = value.dtype
        else:
            dtype = np.dtype("bool" if isinstance(value, bool) else "int32")
        self._add_scalar(name, value, dtype)
        return compilation.ScalarConstraint(_tile_dtype(dtype, name))

    def _add_scalar(self, name: str, value: Any, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
        if dtype.kind == "i" and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
            raise ArgumentError(
                f"{name} is {value}, which does not fit {dtype}; see ct.ScalarInt64 and "
                "ct.IndexedWithInt64"
            )
        with np.errstate(over="ignore"):
            scalar = np.array(value, dtype)
        view = view_of(scalar)
        self._parameters.append(
            Argument(name, view._replace(code=_BOOL) if dtype.kind == "b" else view)
        )
        self._kept.append(scalar)
        return scalar

    @staticmethod
    def _covering(arrays: Sequence[_Array]) -> Argument:
        first = min(arrays, key=lambda array: array.view.address).view
        count = (max(array.end for array in arrays) - first.address) * 8 // first.bits
        name = " or ".join(array.name for array in arrays)
        is_writeable = all(array.is_writeable for array in arrays)
        return Argument(name, first._replace(shape=(count,), strides=(1,)), is_writeable)

    def _put_address(self, array: _Array, words: np.ndarray[Any, Any], index: Any) -> None:
        """Arrays that share memory become one, so that a race between them shows."""
        key = (id(array.group), array.dtype)
        if key not in self._holders:
            self._holders[key] = len(self._others)
            self._others.append(self._covering([a for a in array.group if a.dtype == array.dtype]))
        holder = self._holders[key]
        offset = array.view.address - self._others[holder].view.address
        self._addresses.append((words, index, holder, offset))

    @staticmethod
    def _constraint(arrays: Sequence[_Array], annotation: Any, alias_groups: list[str]) -> Any:
        """It promises no divisibility, which only a GPU's code would gain from."""
        view, rank = arrays[0].view, len(arrays[0].view.shape)
        fixed_sizes = {d % rank for d in annotation.static_shape_dims} if annotation else set()
        fixed_strides = {d % rank for d in annotation.static_stride_dims} if annotation else set()
        for array in arrays:
            is_alike = (array.dtype, len(array.view.shape)) == (arrays[0].dtype, rank) and (
                all(array.view.shape[d] == view.shape[d] for d in fixed_sizes)
                and all(array.view.strides[d] == view.strides[d] for d in fixed_strides)
            )
            if not is_alike:
                raise ArgumentError(f"{array.name} is not like {arrays[0].name} in type or shape")
        if not fixed_strides:
            fixed_strides = {d for d in range(rank) if all(a.view.strides[d] == 1 for a in arrays)}
        return compilation.ArrayConstraint(
            arrays[0].dtype,
            rank,
            index_dtype=annotation.index_dtype if annotation else ct.int32,
            stride_lower_bound_incl=0,
            alias_groups=alias_groups,
            may_alias_internally=any(array.may_alias_itself() for array in arrays),
            shape_constant=[view.shape[d] if d in fixed_sizes else None for d in range(rank)],
            stride_constant=[view.strides[d] if d in fixed_strides else None for d in range(rank)],
        )

    def _add_array(self, array: _Array, annotation: Any) -> Any:
        constraint = self._constraint([array], annotation, [])
        if len(array.group) == 1:
            self._parameters.append(self._covering([array]))
        else:
            self._put_address(array, self._add_scalar(array.name, 0, np.dtype("int64")), ())
        dtype = np.dtype(constraint.index_dtype.name)
        for what, numbers in (("size", array.view.shape), ("stride", array.view.strides)):
            for d, number in enumerate(numbers):
                self._add_scalar(f"{what} {d} of {array.name}", number, dtype)
        return constraint

    def _add_list(self, name: str, values: list[Any], annotation: Any) -> Any:
        if not values or not all(map(_is_array, values)):
            raise ArgumentError(f"{name} is a list, which must hold one or more arrays")
        arrays = [self._arrays[f"{name}[{i}]"] for i in range(len(values))]
        element = self._constraint(arrays, annotation, [])
        table = np.array([(0, *array.view.shape, *array.view.strides) for array in arrays], "int64")
        for row, array in enumerate(arrays):
            self._put_address(array, table, (row, 0))
        self._parameters.append(Argument(f"the list {name}", view_of(table.reshape(-1))))
        self._kept.append(table)
        self._add_scalar(f"the length of {name}", len(arrays), np.dtype("int32"))
        return compilation.ListConstraint(element, alias_groups=[], elements_may_alias=True)
