"""The best cut in a sorted list of a node's rows.

A first pass adds the list up block by block and bounds the gain inside each block. Only the blocks
that could hold the best cut are then walked row by row, so the result is that of a full scan.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint64_t

from dtree._core.batch cimport ABSOLUTE_ERROR, ENTROPY, POISSON
from dtree._core.criteria cimport (
    Criterion,
    Running,
    flatness,
    gain_ceiling,
    larger,
    running_reaches,
    smaller,
    start_running,
    update_running,
)
from dtree._core.median cimport scan_medians
from dtree._core.memory cimport reserve
from dtree._core.records cimport (
    AT_MISSING, AT_ZERO, IS_MISSING, LABEL_SHIFT, NEW_VALUE, POSITION
)
from dtree._core.search cimport (
    add_tally,
    begin_column,
    begin_side,
    clear_tally,
    count_sides,
    is_large_enough,
    left_gain,
    look_again,
    look_ahead,
    offer,
)

# Tags that specialise the loops at compile time. With two classes or one target, the left side is
# a weight and one sum, which stay in registers.
cdef struct TwoClasses:
    char unused

cdef struct OneTarget:
    char unused

cdef struct ManyClasses:
    char unused

cdef struct ManyOutputs:
    char unused

cdef struct Unweighted:
    char unused

cdef struct Weighted:
    char unused

ctypedef fused response_t:
    TwoClasses
    OneTarget
    ManyClasses
    ManyOutputs

ctypedef fused weighting_t:
    Unweighted
    Weighted

cdef enum:
    MIN_BLOCK = 16
    MAX_BLOCK = 512
    FEW_CLASSES = 16

cdef uint64_t ONE_HOT[FEW_CLASSES][2]
for label in range(FEW_CLASSES):
    ONE_HOT[label][label // 8] = 1ULL << 8 * (label % 8)

cdef enum:
    TALLY, SCAN


cdef struct Block:  # followed by the left sums at its start
    Py_ssize_t start
    int64_t count
    double weight
    double ceiling


cdef inline double weight_of(const Search* s, uint32_t entry, weighting_t* w) noexcept nogil:
    if weighting_t is Weighted:
        return s.weights[entry & POSITION]
    else:
        return 1.0


cdef inline double value_of(const Search* s, uint32_t entry, response_t* r) noexcept nogil:
    if response_t is TwoClasses:
        return (entry >> LABEL_SHIFT) & 1
    else:
        return s.targets[entry & POSITION] - s.centres[0]


cdef inline void store_sum(Tally* tally, double total, response_t* r) noexcept nogil:
    if response_t is TwoClasses:
        tally.sums[0], tally.sums[1] = tally.weight - total, total
    else:
        tally.sums[0] = total


cdef inline void add_outputs(
    const Search* s, uint32_t entry, double weight, double* sums
) noexcept nogil:
    cdef Py_ssize_t n_outputs = s.criterion.n_outputs, o, at = (entry & POSITION) * n_outputs
    if s.labels != NULL:
        for o in range(n_outputs):
            sums[s.labels[at + o]] += weight
    else:
        for o in range(n_outputs):
            sums[o] += weight * (s.targets[at + o] - s.centres[o])


cdef inline void count_few_classes(
    const Search* s, const uint32_t* entries, Py_ssize_t n, double* sums
) noexcept nogil:
    """Count in the bytes of two registers. In memory, a common class would wait on itself."""
    cdef uint64_t low, high
    cdef Py_ssize_t size, i, k
    while n:
        size, low, high = min(n, 255), 0, 0
        for i in range(size):
            k = s.labels[entries[i] & POSITION]
            low += ONE_HOT[k][0]
            high += ONE_HOT[k][1]
        for k in range(s.criterion.n_slots):
            sums[k] += <int> ((low if k < 8 else high) >> 8 * (k & 7) & 255)
        entries, n = entries + size, n - size


cdef inline void add_block(
    const Search* s, const uint32_t* entries, Py_ssize_t n, Tally* tally,
    response_t* r, weighting_t* w,
) noexcept nogil:
    """Add entries to a tally. For targets, leave the range of the sums in `lows` and `highs`."""
    cdef Py_ssize_t i, k
    cdef double weight, added = 0, total, low, high
    cdef double* sums = tally.sums
    cdef uint32_t ones = 0
    tally.count += n
    if response_t is TwoClasses and weighting_t is Unweighted:
        for i in range(n):
            ones += (entries[i] >> LABEL_SHIFT) & 1
        tally.weight += n
        store_sum(tally, sums[1] + ones, r)
    elif response_t is TwoClasses or response_t is OneTarget:
        total = low = high = 0
        for i in range(n):
            weight = weight_of(s, entries[i], w)
            if weighting_t is Weighted:
                added += weight
            total += weight * value_of(s, entries[i], r)
            if response_t is OneTarget:
                low, high = smaller(low, total), larger(high, total)
        if weighting_t is Unweighted:
            added = n
        k = s.criterion.n_slots - 1
        if response_t is OneTarget:
            s.lows[0], s.highs[0] = sums[0] + low, sums[0] + high
        tally.weight += added
        store_sum(tally, sums[k] + total, r)
    else:
        if response_t is ManyClasses and weighting_t is Unweighted:
            if s.criterion.n_slots <= min(n, FEW_CLASSES):
                count_few_classes(s, entries, n, sums)
                tally.weight += n
                return
        for i in range(n):
            weight = weight_of(s, entries[i], w)
            added += weight
            if response_t is ManyClasses:
                sums[s.labels[entries[i] & POSITION]] += weight
            else:
                add_outputs(s, entries[i], weight, sums)
                if s.labels == NULL:
                    for k in range(s.criterion.n_slots):
                        s.lows[k] = smaller(s.lows[k], sums[k])
                        s.highs[k] = larger(s.highs[k], sums[k])
        tally.weight += added


cdef inline double screen_of(const Search* s) noexcept nogil:
    """The bar for the quick tests, nudged so that exact ties seldom pass."""
    return larger(s.bar, 0) * (1 + 1e-15)


cdef void offer_before(Search* s, const uint32_t* entries, Py_ssize_t i) noexcept nogil:
    offer(s, left_gain(s), entries[i - 1] & POSITION, entries[i] & POSITION)


cdef inline void walk(
    Search* s, const uint32_t* entries, Py_ssize_t start, Py_ssize_t stop,
    response_t* r, weighting_t* w,
) noexcept nogil:
    """Offer the cut before each entry that starts a new value, and move it to the left."""
    cdef Criterion c = s.criterion
    cdef int64_t count_before = s.left.count - start
    cdef double left = s.left.weight, weight, total, mean, flat, screen, deviation
    cdef double* sums = s.left.sums
    cdef Running running
    cdef Py_ssize_t i, k
    cdef uint32_t entry
    cdef bint promising
    if response_t is TwoClasses or response_t is OneTarget:
        total = sums[c.n_slots - 1]
        mean, flat = c.whole.sums[c.n_slots - 1] * c.per_weight, flatness(&c)
        screen = screen_of(s) * flat
    elif response_t is ManyClasses:
        running = start_running(&c, sums, s.spare)
        screen = s.bar / c.scale
    for i in range(start, stop):
        entry = entries[i]
        if response_t is TwoClasses or response_t is OneTarget:
            deviation = total - mean * left
            promising = deviation * deviation >= screen * left * (c.whole.weight - left)
        elif response_t is ManyClasses:
            promising = running_reaches(&c, &running, left, screen) | (screen < 0)
        else:
            promising = True
        if promising & (entry >> 31):
            s.left.count, s.left.weight = count_before + i, left
            if response_t is TwoClasses or response_t is OneTarget:
                store_sum(&s.left, total, r)
            offer_before(s, entries, i)
            if response_t is TwoClasses or response_t is OneTarget:
                screen = screen_of(s) * flat
            elif response_t is ManyClasses:
                screen = s.bar / c.scale
        weight = weight_of(s, entry, w)
        left += weight
        if response_t is TwoClasses or response_t is OneTarget:
            total += weight * value_of(s, entry, r)
        elif response_t is ManyClasses:
            k = s.labels[entry & POSITION]
            update_running(&c, &running, k, sums[k], weight)
            sums[k] += weight
        else:
            add_outputs(s, entry, weight, sums)
    s.left.count, s.left.weight = count_before + stop, left
    if response_t is TwoClasses or response_t is OneTarget:
        store_sum(&s.left, total, r)


cdef inline Py_ssize_t pass_ties(
    Search* s, const uint32_t* entries, Py_ssize_t start, Py_ssize_t n,
    response_t* r, weighting_t* w, Py_ssize_t at_least,
) noexcept nogil:
    """Move entries to the left until a new value starts; return where."""
    cdef Py_ssize_t stop = start + at_least
    cdef uint32_t flags
    cdef Py_ssize_t k
    while stop + 16 <= n and not entries[stop] & NEW_VALUE:  # long runs, 16 entries at a time
        flags = 0
        for k in range(16):
            flags |= entries[stop + k]
        if flags & NEW_VALUE:
            break
        stop += 16
    while stop < n and not entries[stop] & NEW_VALUE:
        stop += 1
    if stop > start:
        add_block(s, entries + start, stop - start, &s.left, r, w)
    return stop


cdef inline double* sums_of(Block* block) noexcept nogil:
    return <double*> (block + 1)


cdef inline double block_ceiling(
    Search* s, Block* block, double flat, response_t* r
) noexcept nogil:
    """Bound the gain between the start of a block and `s.left`, its end."""
    cdef const Criterion* c = &s.criterion
    cdef const double* lows = s.lows
    cdef const double* highs = s.highs
    cdef double first = block.weight, last = s.left.weight, mean, reach, room
    cdef Py_ssize_t k = c.n_slots - 1
    if s.labels != NULL:  # class weights only grow
        lows, highs = sums_of(block), s.left.sums
    if response_t is TwoClasses or response_t is OneTarget:
        mean = c.whole.sums[k] * c.per_weight
        if response_t is TwoClasses:
            reach = larger(
                (1 - mean) * highs[1] - mean * lows[0], mean * highs[0] - (1 - mean) * lows[1]
            )
        else:
            reach = larger(fabs(highs[0] - mean * first), fabs(mean * last - lows[0]))
        room = flat * smaller(first * (c.whole.weight - first), last * (c.whole.weight - last))
        if reach * reach < s.bar * room:
            return -2
        if c.kind != ENTROPY and c.kind != POISSON and room > 0:
            return reach * reach / room
    return gain_ceiling(c, lows, highs, first, last)


cdef int scan_run(
    Search* s, const uint32_t* entries, Py_ssize_t n, response_t* r, weighting_t* w
) except -1 nogil:
    """Offer the cuts between the entries, starting from `s.left`, and move them all to the left."""
    cdef Py_ssize_t n_slots = s.criterion.n_slots, k
    cdef Py_ssize_t start = pass_ties(s, entries, 0, n, r, w, 1), stop
    if n < 4 * MIN_BLOCK:
        if start < n:
            walk(s, entries, start, n, r, w)
        return 0
    cdef Py_ssize_t size = max(min(<Py_ssize_t> (sqrt(<double> n) / 2), MAX_BLOCK) & ~7, MIN_BLOCK)
    if response_t is ManyClasses or response_t is ManyOutputs:
        size = max(size, 2 * n_slots)
    cdef Py_ssize_t record = sizeof(Block) + 8 * n_slots
    cdef char* blocks = <char*> reserve(&s.blocks, (n // size + 3) * record)
    cdef char* kept = blocks
    cdef Block* block
    cdef Tally end
    cdef double flat = flatness(&s.criterion)
    while start < n:
        block = <Block*> kept
        block.start, block.count, block.weight = start, s.left.count, s.left.weight
        for k in range(n_slots):
            sums_of(block)[k] = s.left.sums[k]
            if response_t is ManyOutputs:
                s.lows[k] = s.highs[k] = s.left.sums[k]
        stop = min(start + size, n)
        add_block(s, entries + start, stop - start, &s.left, r, w)
        block.ceiling = block_ceiling(s, block, flat, r) + s.tolerance
        start = pass_ties(s, entries, stop, n, r, w, 0)
        if block.ceiling > s.bar:
            kept += record
            if start < n and s.may_look_ahead:
                look_ahead(s)
    end = s.left
    while blocks < kept:
        block = <Block*> blocks
        if block.ceiling > s.bar:
            s.left = Tally(block.count, block.weight, sums_of(block))
            walk(s, entries, block.start, min(block.start + size, n), r, w)
        blocks += record
    s.left = end
    return 0


cdef inline int act(
    int action, Search* s, const uint32_t* entries, Py_ssize_t n, Tally* tally, response_t* r
) except -1 nogil:
    if action == SCAN:
        if s.weights == NULL:
            return scan_run(s, entries, n, r, <Unweighted*> NULL)
        return scan_run(s, entries, n, r, <Weighted*> NULL)
    if s.weights == NULL:
        add_block(s, entries, n, tally, r, <Unweighted*> NULL)
    else:
        add_block(s, entries, n, tally, r, <Weighted*> NULL)
    return 0


cdef inline int dispatch(
    int action, Search* s, const uint32_t* entries, Py_ssize_t n, Tally* tally
) except -1 nogil:
    if n == 0:
        return 0
    if s.criterion.n_outputs > 1:
        return act(action, s, entries, n, tally, <ManyOutputs*> NULL)
    if s.labels == NULL:
        return act(action, s, entries, n, tally, <OneTarget*> NULL)
    if s.criterion.n_slots == 2:
        return act(action, s, entries, n, tally, <TwoClasses*> NULL)
    return act(action, s, entries, n, tally, <ManyClasses*> NULL)


cdef void tally_entries(
    const Search* s, const uint32_t* entries, Py_ssize_t n, Tally* tally
) noexcept nogil:
    clear_tally(tally, s.criterion.n_slots)
    dispatch(TALLY, <Search*> s, entries, n, tally)


cdef int64_t count_cuts(
    const Search* s, const uint32_t* entries, Py_ssize_t n, int64_t count, double weight
) noexcept nogil:
    """Count the cuts between entries that leave enough on each side, for C4.5's penalty."""
    cdef Py_ssize_t first = 0, last = n, i
    cdef uint32_t n_cuts = 0
    cdef double added = 0
    # The cuts that do form one stretch. Only the weights before and after it need adding up, if
    # the entries reach the end of the column.
    cdef bint reaches_end = count + n == s.criterion.whole.count
    while first < n - 1 and not (first and is_large_enough(s, count + first, weight)):
        weight += 1 if s.weights == NULL else s.weights[entries[first] & POSITION]
        first += 1
    if not (first and is_large_enough(s, count + first, weight)):
        return 0
    if reaches_end:
        while last > first + 1:
            added += 1 if s.weights == NULL else s.weights[entries[last - 1] & POSITION]
            if is_large_enough(s, count + last - 1, s.criterion.whole.weight - added):
                break
            last -= 1
    else:
        last = first
        while last < n and is_large_enough(s, count + last, weight):
            weight += 1 if s.weights == NULL else s.weights[entries[last] & POSITION]
            last += 1
    for i in range(first, last):
        n_cuts += entries[i] >> 31
    return n_cuts


cdef inline int scan_part(Search* s, const uint32_t* entries, Py_ssize_t n) except -1 nogil:
    if s.pair_weight:
        s.n_cuts += count_cuts(s, entries, n, s.left.count, s.left.weight)
    return dispatch(SCAN, s, entries, n, NULL)


cdef inline void offer_between(Search* s, double low, double high) noexcept nogil:
    s.n_cuts += is_large_enough(s, s.left.count, s.left.weight)
    offer(s, left_gain(s), low, high)


cdef int scan_sorted(
    Search* s, const uint32_t* entries, Py_ssize_t n, Py_ssize_t n_negative
) except -1 nogil:
    """Leave in `s.best` the best cut that beats `s.bar`, named by positions.

    Rows of the node that have no entry are zeros, which come after the first `n_negative`.
    """
    cdef Py_ssize_t n_slots = s.criterion.n_slots, n_known = n, side
    cdef bint has_zeros = n < s.node.count
    cdef Tally stored = Tally(0, 0, s.spare + n_slots)
    cdef double last
    while n_known and entries[n_known - 1] & IS_MISSING:
        n_known -= 1
    s.missing.count = 0
    if n_known < n:
        tally_entries(s, entries + n_known, n - n_known, &s.missing)
    if not begin_column(s, True):
        return 0
    if s.criterion.kind == ABSOLUTE_ERROR:
        return scan_medians(s, entries, n_known)
    if has_zeros:
        tally_entries(s, entries, n, &stored)
    else:
        n_negative = n_known
    while True:
        for side in range(count_sides(s)):
            begin_side(s, side)
            scan_part(s, entries, n_negative)
            last = AT_ZERO if n_negative == 0 else <double> (entries[n_negative - 1] & POSITION)
            if has_zeros:
                if n_negative:
                    offer_between(s, last, AT_ZERO)
                add_tally(&s.left, &s.node, 1, n_slots)
                add_tally(&s.left, &stored, -1, n_slots)
                last = AT_ZERO
                if n_negative < n_known:
                    offer_between(s, AT_ZERO, entries[n_negative] & POSITION)
                    scan_part(s, entries + n_negative, n_known - n_negative)
                    last = entries[n_known - 1] & POSITION
            if side == 0 and count_sides(s) == 2:
                offer_between(s, last, AT_MISSING)
        if not look_again(s):
            return 0
