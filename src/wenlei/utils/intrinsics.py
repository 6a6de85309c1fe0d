"""LLVM intrinsics that Numba does not expose or generate."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 16  # float32 values per cache line
PREFETCH_DISTANCE = 16  # loop iterations that cover one memory fetch


def _get_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Prefetch `array.flat[index]`. An out-of-bounds `index` is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, integer = ir.IntType(8).as_pointer(), ir.IntType(32)
        instruction = builder.module.declare_intrinsic(
            "llvm.prefetch", [pointer], ir.FunctionType(ir.VoidType(), [pointer, *[integer] * 3])
        )
        address = builder.bitcast(_get_address(context, builder, array, *arguments), pointer)
        builder.call(instruction, [address, integer(0), integer(3), integer(1)])  # read, high locality, data

    return types.void(array, types.intp), generate


def _add_scaled(
    typing: Any, target: Any, target_start: Any, source: Any, source_start: Any, factor: Any
) -> Any:
    """Add `LANES` values of `factor * source` to `target`, at flat indices, without bounds checks."""
    if target.dtype != types.float32 or source.dtype not in (types.float32, types.int8):
        return None
    if target.layout != "C" or source.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def get_pointer(array_type: Any, array: Any, index: Any) -> Any:
            vector = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
            return builder.bitcast(
                _get_address(context, builder, array_type, array, index), vector.as_pointer()
            )

        floats = ir.VectorType(ir.FloatType(), LANES)
        values = builder.load(get_pointer(source, *arguments[2:4]), align=1)
        if source.dtype == types.int8:
            values = builder.sitofp(values, floats)
        factors = floats(None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        sums = get_pointer(target, *arguments[:2])
        builder.store(builder.fadd(builder.load(sums, align=1), builder.fmul(values, factors)), sums, align=1)

    return types.void(target, types.intp, source, types.intp, types.float32), generate


prefetch: Any = intrinsic(_prefetch)
add_scaled: Any = intrinsic(_add_scaled)
