"""Scaled dot-product attention."""

from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.elementwise import broadcast
from workloads.ops.operator import Descriptor, operator, require_domain, require_same_type
from workloads.ops.traits import Trait
from workloads.tensor import Array, Domain, Shape, TensorInfo


@dataclass(frozen=True)
class AttentionDescriptor(Descriptor):
    """`softmax(scale * query @ key.T + bias + mask) @ value`, for each head."""

    heads: int = 1
    #: Each head of the keys and values serves a run of `heads // key_heads` of the query's.
    key_heads: int = 1
    scale: float = 1.0
    #: Whether a query sees no key after its own position.
    causal_mask: bool = False
    #: With a causal mask, a query sees only this many keys, up to its own. 0 sets no limit.
    window: int = 0
    #: If not 0, a score `s` becomes `softcap * tanh(s / softcap)` before the bias and the masks.
    softcap: float = 0.0
    #: What a score gains where a mask of integers is 0. With None, the key is not seen at all.
    mask_value: float | None = None

    def grouped(self, x: Array) -> Array:
        """A view of a query, an output or scores as [batch, key head, its heads, position, :]."""
        x = by_head(x, self.heads)
        return x.reshape(len(x), self.key_heads, self.heads // self.key_heads, *x.shape[2:])


def by_head(x: Array, heads: int) -> Array:
    """A view as [batch, head, position, channel]. With 3 axes, heads lie side by side in `x`."""
    if x.ndim == 4:
        return x
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def shape_by_head(name: str, info: TensorInfo, heads: int) -> Shape:
    """The shape that `by_head` gives."""
    if info.rank == 4 and info.shape[1] == heads:
        return info.shape
    require(info.rank == 3 and not info.shape[2] % heads, f"{name} {info} lacks {heads} heads")
    return info.shape[0], heads, info.shape[1], info.shape[2] // heads


@operator("Attention", descriptor=AttentionDescriptor, takes=Domain.FLOAT, traits=Trait.ATTENDS)
def attention(
    d: AttentionDescriptor,
    query: TensorInfo,
    key: TensorInfo,
    value: TensorInfo,
    mask: TensorInfo | None = None,
    bias: TensorInfo | None = None,
    starts: TensorInfo | None = None,
) -> TensorInfo:
    """The mask and the bias broadcast to the scores, which are [batch, head, query, key].

    A mask of floats is added. `starts` has the first query's position in each batch; without it,
    the last query has that of the last key. A query that sees no key gives zeros.
    """
    require(
        0 < d.key_heads <= d.heads and not d.heads % d.key_heads,
        f"heads must be a multiple of key_heads, got {d.heads} and {d.key_heads}",
    )
    require(min(d.window, d.softcap) >= 0, "window and softcap must not be negative")
    require_same_type(query, key, value)
    batch, _, queries, depth = shape_by_head("query", query, d.heads)
    *keys, key_depth = shape_by_head("key", key, d.key_heads)
    *values, channels = shape_by_head("value", value, d.key_heads)
    require(
        keys == values and keys[0] == batch and depth == key_depth and depth and keys[2],
        f"query {query}, key {key} and value {value} do not go together",
    )
    scores = TensorInfo((batch, d.heads, queries, keys[2])).shape
    for name, info in (("mask", mask), ("bias", bias)):
        fits = not info or (broadcast(info.shape, scores) == scores and not info.quantization)
        require(fits, f"{name} must broadcast to {list(scores)}, got {info}")
    if bias:
        require_domain("bias", bias, Domain.FLOAT)
    if starts:
        require_domain("starts", starts, Domain.INTEGER)
        require(starts.size in (1, batch), f"starts must hold 1 or {batch} values, got {starts}")
    if query.rank == 4:
        return query.with_shape((batch, d.heads, queries, channels))
    return query.with_shape((batch, queries, d.heads * channels))
