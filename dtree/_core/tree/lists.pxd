# A tree's arrays, read as one test after another. The categories and terms of all its tests lie end
# to end, and a test points into those lists.

cimport numpy as cnp
from libc.stdint cimport int32_t

from dtree._core.memory cimport data_of
from dtree._core.tree.route cimport Test


cdef struct TestReader:
    const double* thresholds
    const cnp.intp_t* features
    const cnp.intp_t* missing_branches
    const cnp.intp_t* n_levels
    const cnp.intp_t* n_terms
    Test last


cdef inline object private_copy(array, int dtype, Py_ssize_t length):
    cdef int flags = cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST | cnp.NPY_ARRAY_ENSURECOPY
    copy = cnp.PyArray_FROM_OTF(array, dtype, flags)
    if copy.shape != (length,):
        raise ValueError("the tree's arrays differ in length")
    return copy


cdef inline tuple open_tests(TestReader* reader, tree):
    """Return copies of the arrays that the reader points into, and of those that its tests do."""
    cdef Py_ssize_t n = len(tree.n_children)
    cdef Py_ssize_t n_codes = len(tree.level_codes), n_terms = len(tree.term_features)
    by_node = [private_copy(tree.boundary, cnp.NPY_DOUBLE, n)]
    for array in tree.feature, tree.missing_branch, tree.n_levels, tree.n_terms:
        by_node.append(private_copy(array, cnp.NPY_INTP, n))
    lists = (
        private_copy(tree.level_codes, cnp.NPY_INT32, n_codes),
        private_copy(tree.level_branches, cnp.NPY_INT32, n_codes),
        private_copy(tree.term_features, cnp.NPY_INT32, n_terms),
        private_copy(tree.term_weights, cnp.NPY_DOUBLE, n_terms),
        private_copy(tree.term_fills, cnp.NPY_DOUBLE, n_terms),
    )
    reader.thresholds = <const double*> data_of(by_node[0])
    reader.features = <const cnp.intp_t*> data_of(by_node[1])
    reader.missing_branches = <const cnp.intp_t*> data_of(by_node[2])
    reader.n_levels = <const cnp.intp_t*> data_of(by_node[3])
    reader.n_terms = <const cnp.intp_t*> data_of(by_node[4])
    reader.last = shared_lists(lists[:2], lists[2:])
    return by_node, lists


cdef inline Test next_test(TestReader* reader, Py_ssize_t node) noexcept nogil:
    """Return a node's test. Every split must be read, in the order of the nodes."""
    cdef Test* test = &reader.last
    pass_items(test, test.n_levels, test.n_terms)
    test.threshold, test.feature = reader.thresholds[node], reader.features[node]
    test.missing_branch = reader.missing_branches[node]
    test.n_levels, test.n_terms = reader.n_levels[node], reader.n_terms[node]
    return reader.last


cdef inline Test shared_lists(tuple categories, tuple terms) except *:
    """Point at the arrays that some tests share: (codes, branches) and the terms."""
    cdef Test lists = Test(0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL)
    if categories is not None:
        lists.level_codes = <const int32_t*> data_of(categories[0])
        lists.level_branches = <const int32_t*> data_of(categories[1])
    if terms is not None:
        lists.term_features = <const int32_t*> data_of(terms[0])
        lists.term_weights = <const double*> data_of(terms[1])
        lists.term_fills = <const double*> data_of(terms[2])
    return lists


cdef inline void pass_items(Test* test, Py_ssize_t n_levels, Py_ssize_t n_terms) noexcept nogil:
    """Move a test's pointers on by some categories and terms."""
    if n_levels:
        test.level_codes += n_levels
        test.level_branches += n_levels
    if n_terms:
        test.term_features += n_terms
        test.term_weights += n_terms
        test.term_fills += n_terms
