// There are two tables. A call whose facts all match an entry's runs at once, with the sizes stored there. For
// any other, the key alone leads to the routes of its kind, and the first whose plan accepts it makes an entry.
#include "memo.h"

#include "route.h"

typedef struct Entry {
  struct Entry *next; // In its bucket.
  uint64_t hash;
  size_t users; // The table, and each call that is running: another thread may evict the entry meanwhile.
  Route *route;
  PyObject *held;
  size_t key_length, size_count;
  int64_t words[]; // The facts' key, the facts' sizes, and then the plan's sizes.
} Entry;

// Both arrays grow with use, because a model has hundreds of functions that each see one or two shapes.
typedef struct {
  PyObject_HEAD size_t capacity, size, count;
  Entry **buckets;
  Entry **ring;    // By age, with entry number `count` going to `count % size`.
  PyObject *kinds; // From a key's bytes to (the objects that it names, a list of routes), oldest first.
  PyObject *forms; // Those of every call that was remembered.
} Memo;

// Each step waits for the last, so it takes two words, and the second's product is made meanwhile.
static uint64_t mix(uint64_t hash, const uint64_t *words, size_t count) {
  const uint64_t first = 0x9E3779B97F4A7C15u, second = 0xC2B2AE3D27D4EB4Fu;
  for (const uint64_t *end = words + count / 2 * 2; words < end; words += 2)
    hash = ((hash << 5 | hash >> 59) ^ words[0]) * first + words[1] * second;
  return count % 2 ? (hash ^ words[0]) * first : hash;
}

// The two chains of multiplications overlap in time.
static uint64_t hash_of(const Facts *facts) {
  const uint64_t *sizes = (const uint64_t *)facts->sizes;
  return (mix(0, facts->key, facts->key_length) ^ mix(1, sizes, facts->size_count)) >> 32;
}

static Entry **bucket_of(const Memo *memo, uint64_t hash) { return &memo->buckets[hash & (memo->size - 1)]; }

static int64_t *plan_sizes(Entry *entry) { return entry->words + entry->key_length + entry->size_count; }

static bool matches(const Entry *entry, const Facts *facts) {
  return entry->key_length == facts->key_length && entry->size_count == facts->size_count &&
         memcmp(entry->words, facts->key, 8 * facts->key_length) == 0 &&
         memcmp(entry->words + entry->key_length, facts->sizes, 8 * facts->size_count) == 0 &&
         route_compare(entry->route, facts) == ACCEPTED;
}

static void entry_release(Entry *entry) {
  if (!entry || --entry->users)
    return;
  Py_DECREF(entry->route);
  Py_DECREF(entry->held);
  PyMem_Free(entry);
}

// These three give an entry for the caller to release, or NULL, perhaps with no error set.

static Entry *find(const Memo *memo, const Facts *facts) {
  uint64_t hash = hash_of(facts);
  Entry *entry = memo->size ? *bucket_of(memo, hash) : NULL;
  while (entry && !(entry->hash == hash && matches(entry, facts)))
    entry = entry->next;
  if (entry)
    entry->users++;
  return entry;
}

static Entry *create(const Facts *facts, Route *route, PyObject *held) {
  size_t words = facts->key_length + facts->size_count + (size_t)route->plan->size_count;
  Entry *entry = PyMem_Malloc(sizeof *entry + 8 * words);
  if (!entry)
    return (Entry *)PyErr_NoMemory();
  *entry = (Entry){.hash = hash_of(facts), .users = 1, .route = (Route *)Py_NewRef(route),
                   .held = Py_NewRef(held), .key_length = facts->key_length, .size_count = facts->size_count};
  memcpy(entry->words, facts->key, 8 * facts->key_length);
  memcpy(entry->words + facts->key_length, facts->sizes, 8 * facts->size_count);
  return entry;
}

static PyObject *key_of(const Facts *facts) {
  return PyBytes_FromStringAndSize((const char *)facts->key, 8 * (Py_ssize_t)facts->key_length);
}

static Entry *evaluate(const Memo *memo, const Facts *facts) {
  PyObject *key = key_of(facts), *kind = key ? PyDict_GetItemWithError(memo->kinds, key) : NULL;
  Py_XDECREF(key);
  if (!kind)
    return NULL;
  PyObject *held = PyTuple_GET_ITEM(kind, 0), *routes = PyTuple_GET_ITEM(kind, 1);
  Verdict verdict = REFUSED;
  for (Py_ssize_t i = 0; verdict == REFUSED && i < PyList_GET_SIZE(routes); i++) {
    Route *route = (Route *)PyList_GET_ITEM(routes, i);
    Entry *entry = create(facts, route, held);
    verdict = entry ? route_evaluate(route, facts, plan_sizes(entry)) : UNDECIDED;
    if (verdict == ACCEPTED && route->runner != Py_None)
      return entry;
    entry_release(entry);
  }
  return NULL;
}

static void link_entry(Memo *memo, Entry *entry) {
  entry->next = *bucket_of(memo, entry->hash);
  *bucket_of(memo, entry->hash) = entry;
}

static bool grow(Memo *memo) {
  size_t size = memo->size ? 2 * memo->size : 4;
  Entry **tables = PyMem_Calloc(2 * size, sizeof *tables), **old_ring = memo->ring;
  if (!tables)
    return PyErr_NoMemory();
  memo->ring = tables;
  memo->buckets = tables + size;
  memo->size = size;
  for (size_t i = 0; i < memo->count; i++)
    link_entry(memo, memo->ring[i] = old_ring[i]);
  PyMem_Free(old_ring);
  return true;
}

static bool insert(Memo *memo, Entry *entry) {
  if (memo->count == memo->size && memo->size < memo->capacity && !grow(memo))
    return false;
  Entry **slot = &memo->ring[memo->count++ % memo->size], *oldest = *slot;
  if (oldest) {
    Entry **link = bucket_of(memo, oldest->hash);
    while (*link != oldest)
      link = &(*link)->next;
    *link = oldest->next;
  }
  entry->users++;
  link_entry(memo, *slot = entry);
  entry_release(oldest); // Last, because destructors can run any Python code.
  return true;
}

static PyObject *serve(Memo *memo, const Facts *facts) {
  Entry *entry = find(memo, facts);
  bool is_ready = entry || ((entry = evaluate(memo, facts)) && insert(memo, entry));
  PyObject *result = is_ready           ? route_run(entry->route, facts, plan_sizes(entry))
                     : PyErr_Occurred() ? NULL
                                        : Py_NewRef(Py_NotImplemented);
  entry_release(entry);
  return result;
}

static PyObject *memo_recall(Memo *memo, PyObject *const *operands, Py_ssize_t count) {
  if (count != 2 || !PyTuple_CheckExact(operands[0]) || !PyDict_CheckExact(operands[1]))
    return PyErr_Format(PyExc_TypeError, "recall takes a tuple and a dict");
  Facts facts;
  bool is_described = facts_gather(&facts, operands[0], operands[1], memo->forms, NULL);
  PyObject *result = is_described ? serve(memo, &facts) : Py_NewRef(Py_NotImplemented);
  facts_release(&facts);
  return result;
}

static bool has_leaves(const Facts *facts, PyObject *leaves) {
  if ((size_t)PyList_GET_SIZE(leaves) != facts->leaf_count)
    return false;
  for (size_t i = 0; i < facts->leaf_count; i++)
    if (PyList_GET_ITEM(leaves, i) != facts->leaves[i].object)
      return false;
  return true;
}

static bool add_kind(Memo *memo, const Facts *facts, PyObject *routes) {
  PyObject *key = key_of(facts), *kind = key ? PyTuple_Pack(2, facts->held, routes) : NULL;
  bool added = kind && PyDict_SetItem(memo->kinds, key, kind) == 0;
  Py_XDECREF(key);
  Py_XDECREF(kind);
  Py_ssize_t position = 0;
  if (added && (size_t)PyDict_GET_SIZE(memo->kinds) > memo->capacity &&
      PyDict_Next(memo->kinds, &position, &key, NULL))
    return PyDict_DelItem(memo->kinds, key) == 0;
  return added;
}

// With the sizes that Python worked out, a call is quick to repeat even if its plan is UNDECIDED here.
static void add_entry(Memo *memo, const Facts *facts, Route *route, const Words *sizes) {
  Entry *entry = find(memo, facts);
  if (!entry && (entry = create(facts, route, facts->held))) {
    memcpy(plan_sizes(entry), sizes->at, 8 * (size_t)sizes->count);
    insert(memo, entry);
  }
  entry_release(entry);
}

static PyObject *memo_remember(Memo *memo, PyObject *operands) {
  PyObject *args, *kwargs, *forms, *leaves, *routes, *route, *held = NULL;
  Words sizes = {0};
  if (PyArg_ParseTuple(operands, "O!O!O!O!O!O!O&", &PyTuple_Type, &args, &PyDict_Type, &kwargs, &PyDict_Type,
                       &forms, &PyList_Type, &leaves, &PyList_Type, &routes, &RouteType, &route,
                       words_from_sequence, &sizes) &&
      PyDict_Update(memo->forms, forms) == 0 && (held = PyList_New(0))) {
    Facts facts;
    if (facts_gather(&facts, args, kwargs, forms, held) && has_leaves(&facts, leaves) &&
        add_kind(memo, &facts, routes))
      add_entry(memo, &facts, (Route *)route, &sizes);
    facts_release(&facts);
  }
  Py_XDECREF(held);
  PyMem_Free(sizes.at);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *memo_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
  Py_ssize_t capacity;
  if (!PyArg_ParseTuple(args, "n", &capacity))
    return NULL;
  if (capacity < 4 || (capacity & (capacity - 1)))
    return PyErr_Format(PyExc_ValueError, "the capacity must be a power of two from 4 up, not %zd", capacity);
  Memo *memo = (Memo *)type->tp_alloc(type, 0);
  if (memo && !((memo->kinds = PyDict_New()) && (memo->forms = PyDict_New())))
    Py_CLEAR(memo);
  if (memo)
    memo->capacity = (size_t)capacity;
  return (PyObject *)memo;
}

// A function among the arguments may refer back to the jitted function that owns this memo.
static int memo_traverse(Memo *memo, visitproc visit, void *arg) {
  Py_VISIT(memo->kinds);
  Py_VISIT(memo->forms);
  for (size_t i = 0; i < memo->size; i++)
    if (memo->ring[i]) {
      Py_VISIT(memo->ring[i]->route);
      Py_VISIT(memo->ring[i]->held);
    }
  return 0;
}

static void memo_dealloc(Memo *memo) {
  PyObject_GC_UnTrack(memo);
  for (size_t i = 0; i < memo->size; i++)
    entry_release(memo->ring[i]);
  PyMem_Free(memo->ring);
  Py_XDECREF(memo->kinds);
  Py_XDECREF(memo->forms);
  Py_TYPE(memo)->tp_free(memo);
}

PyTypeObject MemoType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "fuser.runtime._native.Memo",
    .tp_doc = "A bounded map from the facts of a call to a Program and its sizes.",
    .tp_basicsize = sizeof(Memo),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = memo_new,
    .tp_traverse = (traverseproc)memo_traverse,
    .tp_dealloc = (destructor)memo_dealloc,
    .tp_methods =
        (PyMethodDef[]){
            {"recall", (PyCFunction)(void (*)(void))memo_recall, METH_FASTCALL, NULL},
            {"remember", (PyCFunction)memo_remember, METH_VARARGS, NULL},
            {0},
        },
};
