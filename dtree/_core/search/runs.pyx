"""The cuts inside a run of sorted rows.

A first pass adds the run up block by block and bounds the gain inside each block. Only the blocks
that could hold the best cut are then walked row by row, so the result is that of a full scan.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint64_t

from dtree._core.memory cimport reserve
from dtree._core.numbers cimport larger, smaller
from dtree._core.objective.base cimport Block, Estimate, Objective, Parent, bound_classes
from dtree._core.records cimport LABEL_SHIFT, NEW_VALUE, POSITION
from dtree._core.search.responses cimport ManyClasses, ManyOutputs, OneTarget, TwoClasses
from dtree._core.search.state cimport (
    clear_statistics, copy_statistics, is_large_enough, left_gain, offer, tighten_bound
)
from dtree._core.vector.dispatch cimport loops
from dtree._core.vector.loops cimport add_deviations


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
    ROWS_PER_CLASS = 64  # with fewer, the bounds of many classes rule too little out
    MANY_OUTPUTS = 12  # enough for wide vectors to repay a call

cdef double IF_TIED[2]
IF_TIED[:] = [-INFINITY, 0]  # by whether an entry starts a new value
cdef uint64_t ONE_HOT[FEW_CLASSES][2]
for label in range(FEW_CLASSES):
    ONE_HOT[label][label // 8] = 1ULL << 8 * (label % 8)


cdef inline double weight_of(const Parent* p, uint32_t entry, weighting_t* w) noexcept nogil:
    if weighting_t is Weighted:
        return p.weights[entry & POSITION]
    else:
        return 1.0


cdef inline double value_of(const Parent* p, uint32_t entry, response_t* r) noexcept nogil:
    if response_t is TwoClasses:
        return (entry >> LABEL_SHIFT) & 1
    else:
        return p.targets[entry & POSITION] - p.centres[0]


cdef inline void store_sum(Statistics* own, double total, response_t* r) noexcept nogil:
    if response_t is TwoClasses:
        own.sums[0], own.sums[1] = own.weight - total, total
    else:
        own.sums[0] = total


cdef inline void add_outputs(
    const Parent* p, uint32_t entry, double weight, double* sums, double* over, double* under
) noexcept nogil:
    cdef Py_ssize_t n_outputs = p.n_outputs, o, at = (entry & POSITION) * n_outputs
    if p.labels != NULL:
        for o in range(n_outputs):
            sums[p.labels[at + o]] += weight
    elif n_outputs >= MANY_OUTPUTS:
        loops.add_deviations(sums, p.targets + at, p.centres, weight, n_outputs, over, under)
    else:
        add_deviations(sums, p.targets + at, p.centres, weight, n_outputs, over, under)


cdef inline void count_few_classes(
    const Parent* p, const uint32_t* entries, Py_ssize_t n, double* sums
) noexcept nogil:
    """Count in the bytes of two registers. In memory, a common class would wait on itself."""
    cdef uint64_t low, high
    cdef Py_ssize_t size, i, k
    while n:
        size, low, high = min(n, 255), 0, 0
        for i in range(size):
            k = p.labels[entries[i] & POSITION]
            low += ONE_HOT[k][0]
            high += ONE_HOT[k][1]
        for k in range(p.n_sums):
            sums[k] += <int> ((low if k < 8 else high) >> 8 * (k & 7) & 255)
        entries, n = entries + size, n - size


cdef inline void add_block(
    Search* s, const uint32_t* entries, Py_ssize_t n, Statistics* own, response_t* r,
    weighting_t* w,
) noexcept nogil:
    """Add entries to statistics. For targets, widen `over` and `under` to the sums on the way."""
    cdef const Parent* p = &s.parent
    cdef Py_ssize_t i
    cdef double weight, added = 0, total = 0, low = 0, high = 0
    cdef double* sums = own.sums
    cdef uint32_t ones = 0
    own.count += n
    if response_t is TwoClasses and weighting_t is Unweighted:
        for i in range(n):
            ones += (entries[i] >> LABEL_SHIFT) & 1
        own.weight += n
        store_sum(own, sums[1] + ones, r)
    elif response_t is TwoClasses or response_t is OneTarget:
        for i in range(n):
            weight = weight_of(p, entries[i], w)
            if weighting_t is Weighted:
                added += weight
            total += weight * value_of(p, entries[i], r)
            if response_t is OneTarget:
                low, high = smaller(low, total), larger(high, total)
        if response_t is OneTarget:
            s.over[0], s.under[0] = sums[0] + high, -sums[0] - low
        own.weight += added if weighting_t is Weighted else n
        store_sum(own, sums[p.n_sums - 1] + total, r)
    elif response_t is ManyClasses and weighting_t is Unweighted and (
        p.n_sums <= min(n, FEW_CLASSES)
    ):
        count_few_classes(p, entries, n, sums)
        own.weight += n
    else:
        for i in range(n):
            weight = weight_of(p, entries[i], w)
            added += weight
            if response_t is ManyClasses:
                sums[p.labels[entries[i] & POSITION]] += weight
            else:
                add_outputs(p, entries[i], weight, sums, s.over, s.under)
        own.weight += added


cdef void offer_before(Search* s, const uint32_t* entries, Py_ssize_t i) noexcept nogil:
    offer(s, left_gain(s), entries[i - 1] & POSITION, entries[i] & POSITION)


cdef inline double scaled_to_beat(const Search* s) noexcept nogil:
    """Return the gain to beat for the quick test, nudged so that exact ties seldom pass it."""
    return larger(s.to_beat, 0) * (1 + 1e-15) * s.parent.gain_scale


cdef inline void walk_one_sum(
    Search* s, const uint32_t* entries, Py_ssize_t start, Py_ssize_t stop, response_t* r,
    weighting_t* w,
) noexcept nogil:
    cdef Parent p = s.parent
    cdef int64_t count_before = s.left.count - start
    cdef double left = s.left.weight, total = s.left.sums[p.n_sums - 1], to_beat = scaled_to_beat(s)
    cdef double mean = p.whole.sums[p.n_sums - 1] * p.per_weight, weight, deviation
    cdef Py_ssize_t i
    cdef uint32_t entry
    for i in range(start, stop):
        entry, deviation = entries[i], total - mean * left
        if (deviation * deviation >= to_beat * left * (p.whole.weight - left)) & (entry >> 31):
            s.left.count, s.left.weight = count_before + i, left
            store_sum(&s.left, total, r)
            offer_before(s, entries, i)
            to_beat = scaled_to_beat(s)
        weight = weight_of(&p, entry, w)
        left += weight
        total += weight * value_of(&p, entry, r)
    s.left.count, s.left.weight = count_before + stop, left
    store_sum(&s.left, total, r)


cdef inline double best_estimate(
    const Estimate* cuts, const uint32_t* entries, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef double lanes[4]
    cdef Py_ssize_t i, k
    for k in range(4):
        lanes[k] = -INFINITY
    while start + 4 <= stop:
        for k in range(4):
            lanes[k] = larger(cuts[start + k].gain + IF_TIED[entries[start + k] >> 31], lanes[k])
        start += 4
    for i in range(start, stop):
        lanes[0] = larger(cuts[i].gain + IF_TIED[entries[i] >> 31], lanes[0])
    return larger(larger(lanes[0], lanes[1]), larger(lanes[2], lanes[3]))


cdef inline int walk_classes(
    Search* s, const uint32_t* entries, Py_ssize_t n, weighting_t* w
) except -1 nogil:
    """Estimate every cut, and then go back to offer those that come close to the best."""
    cdef Estimate* cuts = <Estimate*> reserve(&s.scratch.estimates, n * sizeof(Estimate))
    cdef Statistics before = Statistics(0, 0, s.resumed)
    cdef Py_ssize_t n_sums = s.parent.n_sums, first = 0, stop = n, moved, i
    copy_statistics(&before, &s.left, n_sums)
    cdef double error = (<Objective> s.objective).estimate_cuts(
        &s.parent, entries, n, &s.left, cuts
    ) + s.tolerance
    s.left.count += n
    while first < stop and not is_large_enough(s, before.count + first, cuts[first].left_weight):
        first += 1
    while stop > first and not is_large_enough(
        s, before.count + stop - 1, cuts[stop - 1].left_weight
    ):
        stop -= 1
    cdef double best = best_estimate(cuts, entries, first, stop), to_beat = s.to_beat, hoped
    if to_beat >= 0 and best + error <= to_beat:
        return 0
    cdef Statistics end = s.left
    cdef bint was_in_doubt = s.is_in_doubt
    hoped = best - error - 2 * s.tolerance - 16 * s.margin
    if s.may_tighten and to_beat < hoped < INFINITY:
        s.to_beat, s.is_in_doubt = hoped, s.margin > 0
    s.left.sums = s.over
    while True:
        copy_statistics(&s.left, &before, n_sums)
        hoped, moved = s.to_beat, 0
        for i in range(first, stop):
            if (not cuts[i].gain + error <= s.to_beat) & (entries[i] >> 31):
                add_block(s, entries + moved, i - moved, &s.left, <ManyClasses*> NULL, w)
                s.left.weight, moved = cuts[i].left_weight, i
                offer_before(s, entries, i)
        if s.to_beat != hoped or hoped == to_beat:
            break
        s.to_beat, s.is_in_doubt = to_beat, was_in_doubt  # the best estimate was too high
    s.left = end
    return 0


cdef inline int walk(
    Search* s, const uint32_t* entries, Py_ssize_t start, Py_ssize_t stop, response_t* r,
    weighting_t* w,
) except -1 nogil:
    """Offer the cut before each entry that starts a new value, and move the entry to the left."""
    cdef Py_ssize_t i
    cdef double weight
    if response_t is TwoClasses or response_t is OneTarget:
        walk_one_sum(s, entries, start, stop, r, w)
    elif response_t is ManyClasses:
        walk_classes(s, entries + start, stop - start, w)
    else:
        for i in range(start, stop):
            if entries[i] & NEW_VALUE:
                offer_before(s, entries, i)
            weight = weight_of(&s.parent, entries[i], w)
            add_outputs(&s.parent, entries[i], weight, s.left.sums, NULL, NULL)
            s.left.count += 1
            s.left.weight += weight
    return 0


cdef inline Py_ssize_t pass_ties(
    Search* s, const uint32_t* entries, Py_ssize_t start, Py_ssize_t n, response_t* r,
    weighting_t* w, Py_ssize_t at_least,
) noexcept nogil:
    """Move entries to the left until a new value starts, and return where."""
    cdef Py_ssize_t stop = start + at_least, k
    cdef uint32_t flags
    while stop + 16 <= n and not entries[stop] & NEW_VALUE:  # long runs go 16 entries at a time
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


cdef inline double bound_block(Search* s, const Statistics* before, response_t* r) noexcept nogil:
    """Bound the gain of the cuts between an earlier left side and `s.left`."""
    cdef const Parent* p = &s.parent
    cdef double first = before.weight, last = s.left.weight, whole = p.whole.weight, mean, reach
    cdef const double* after = s.left.sums
    cdef double over, under
    cdef Py_ssize_t k
    if response_t is TwoClasses or response_t is OneTarget:
        mean = p.whole.sums[0] * p.per_weight
        if response_t is TwoClasses:  # a class deviates most if its rows all come first, or last
            over = (1 - mean) * after[0] - mean * before.sums[1]
            under = mean * after[1] - (1 - mean) * before.sums[0]
        else:
            over = s.over[0] - smaller(mean * first, mean * last)
            under = s.under[0] + larger(mean * first, mean * last)
        reach = larger(over, under)
        if reach * reach < (s.to_beat - s.tolerance) * p.gain_scale * smaller(
            first * (whole - first), last * (whole - last)
        ) and s.to_beat > s.tolerance:
            return -INFINITY
    if p.labels != NULL:
        return bound_classes(<Objective> s.objective, p, before, &s.left)
    if not (first > 0 and last < whole):
        return INFINITY
    for k in range(p.n_sums):
        mean = p.whole.sums[k] * p.per_weight
        s.over[k] -= smaller(mean * first, mean * last)
        s.under[k] += larger(mean * first, mean * last)
    return (<Objective> s.objective).upper_bound(p, s.over, s.under, first, last)


cdef Py_ssize_t skip_quiet_blocks(
    Search* s, const uint32_t* entries, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """For two unweighted classes, move short blocks left while none of their cuts can win.

    This is the quick test of `bound_block` with everything in registers. Return where it stopped.
    """
    cdef double whole = s.parent.whole.weight, mean = s.parent.whole.sums[1] * s.parent.per_weight
    cdef double to_beat = larger(s.to_beat - s.tolerance, 0) * s.parent.gain_scale
    cdef double weight = s.left.weight, total = s.left.sums[1], last, deviation, reach
    cdef Py_ssize_t first = start, i
    cdef uint32_t ones
    while start + MIN_BLOCK < n:
        ones = 0
        for i in range(MIN_BLOCK):
            ones += (entries[start + i] >> LABEL_SHIFT) & 1
        last, deviation = weight + MIN_BLOCK, total - mean * weight
        reach = larger(deviation + (1 - mean) * ones, mean * (MIN_BLOCK - ones) - deviation)
        if not reach * reach < to_beat * smaller(weight * (whole - weight), last * (whole - last)):
            break
        start, weight, total = start + MIN_BLOCK, last, total + ones
    s.left.count, s.left.weight = s.left.count + start - first, weight
    store_sum(&s.left, total, <TwoClasses*> NULL)
    return start


cdef inline void open_block(
    const Search* s, Block* block, Py_ssize_t start, double* sums
) noexcept nogil:
    block.start, block.before.sums = start, sums
    copy_statistics(&block.before, &s.left, s.parent.n_sums)


cdef inline Py_ssize_t keep_blocks(
    Search* s, const uint32_t* entries, Py_ssize_t start, Py_ssize_t n, Py_ssize_t size,
    Block* blocks, double* sums, response_t* r, weighting_t* w,
) noexcept nogil:
    """Move the entries to the left. List the blocks that may have the best cut, and count them."""
    cdef Py_ssize_t n_sums = s.parent.n_sums, n_kept = 0, stop, k
    cdef Block* block
    while start < n:
        if response_t is TwoClasses and weighting_t is Unweighted:
            if size <= 2 * MIN_BLOCK:
                start = skip_quiet_blocks(s, entries, start, n)
        block = &blocks[n_kept]
        open_block(s, block, start, sums + n_kept * n_sums)
        if response_t is ManyOutputs:
            for k in range(n_sums):
                s.over[k], s.under[k] = s.left.sums[k], -s.left.sums[k]
        stop = min(start + size, n)
        add_block(s, entries + start, stop - start, &s.left, r, w)
        block.bound = bound_block(s, &block.before, r)
        start = pass_ties(s, entries, stop, n, r, w, 0)
        if block.bound + s.tolerance > s.to_beat:
            n_kept += 1
            if start < n and s.may_tighten:
                tighten_bound(s)
    return n_kept


cdef inline Py_ssize_t list_class_blocks(
    Search* s, const uint32_t* entries, Py_ssize_t start, Py_ssize_t n, Py_ssize_t size,
    Block* blocks, double* sums, weighting_t* w,
) noexcept nogil:
    """Do as `keep_blocks` for many classes, whose blocks are all listed and bounded together."""
    cdef Py_ssize_t n_blocks = 0, best = 0, stop, i
    cdef double best_gain = s.to_beat
    while True:
        open_block(s, &blocks[n_blocks], start, sums + n_blocks * s.parent.n_sums)
        if start == n:
            break
        stop = min(start + size, n)
        add_block(s, entries + start, stop - start, &s.left, <ManyClasses*> NULL, w)
        start, n_blocks = pass_ties(s, entries, stop, n, <ManyClasses*> NULL, w, 0), n_blocks + 1
    (<Objective> s.objective).bound_blocks(&s.parent, blocks, n_blocks, s.to_beat)
    for i in range(1, n_blocks if s.may_tighten else 0):
        if blocks[i].first_gain > best_gain and is_large_enough(
            s, blocks[i].before.count, blocks[i].before.weight
        ):
            best, best_gain = i, blocks[i].first_gain
    cdef Statistics end = s.left
    if best:
        s.left = blocks[best].before
        tighten_bound(s)
        s.left = end
    return n_blocks


cdef int scan_blocks(
    Search* s, const uint32_t* entries, Py_ssize_t n, response_t* r, weighting_t* w
) except -1 nogil:
    cdef Py_ssize_t n_sums = s.parent.n_sums, start = pass_ties(s, entries, 0, n, r, w, 1), i
    s.varies |= start < n
    cdef Py_ssize_t least = 4 * MIN_BLOCK
    if response_t is ManyClasses:
        least = ROWS_PER_CLASS * n_sums
    if n < least:
        if start < n:
            walk(s, entries, start, n, r, w)
        return 0
    cdef Py_ssize_t size = max(min(<Py_ssize_t> (sqrt(<double> n) / 2), MAX_BLOCK) & ~7, MIN_BLOCK)
    if s.has_classes:  # a bound costs as much as a row for each class
        size = max(size, 2 * n_sums)
    cdef Py_ssize_t n_blocks = n // size + 3
    cdef Block* blocks = <Block*> reserve(
        &s.scratch.blocks, n_blocks * (sizeof(Block) + 8 * n_sums)
    )
    cdef double* sums = <double*> (blocks + n_blocks)
    if response_t is ManyClasses:
        n_blocks = list_class_blocks(s, entries, start, n, size, blocks, sums, w)
    else:
        n_blocks = keep_blocks(s, entries, start, n, size, blocks, sums, r, w)
    cdef Statistics end = s.left
    for i in range(n_blocks):
        if blocks[i].bound + s.tolerance > s.to_beat:
            s.left = blocks[i].before
            walk(s, entries, blocks[i].start, min(blocks[i].start + size, n), r, w)
    s.left = end
    return 0


cdef inline int by_weighting(
    Search* s, const uint32_t* entries, Py_ssize_t n, Statistics* sum_into, response_t* r
) except -1 nogil:
    if sum_into == NULL:
        if s.parent.weights == NULL:
            return scan_blocks(s, entries, n, r, <Unweighted*> NULL)
        return scan_blocks(s, entries, n, r, <Weighted*> NULL)
    if s.parent.weights == NULL:
        add_block(s, entries, n, sum_into, r, <Unweighted*> NULL)
    else:
        add_block(s, entries, n, sum_into, r, <Weighted*> NULL)
    return 0


cdef inline int by_response(
    Search* s, const uint32_t* entries, Py_ssize_t n, Statistics* sum_into
) except -1 nogil:
    """Call the specialised loop that scans the entries or, given `sum_into`, adds them up."""
    if s.parent.n_outputs > 1:
        return by_weighting(s, entries, n, sum_into, <ManyOutputs*> NULL)
    if not s.has_classes:
        return by_weighting(s, entries, n, sum_into, <OneTarget*> NULL)
    if s.parent.n_sums == 2:
        return by_weighting(s, entries, n, sum_into, <TwoClasses*> NULL)
    return by_weighting(s, entries, n, sum_into, <ManyClasses*> NULL)


cdef void sum_entries(
    Search* s, const uint32_t* entries, Py_ssize_t n, Statistics* statistics
) noexcept nogil:
    clear_statistics(statistics, s.parent.n_sums)
    by_response(s, entries, n, statistics)


cdef int scan_run(Search* s, const uint32_t* entries, Py_ssize_t n) except -1 nogil:
    """Offer the cuts between the entries, starting from `s.left`, and move them all to the left."""
    return by_response(s, entries, n, NULL)
