#include "memo.h"

#include "call.h"
#include "facts.h"

// What a leaf gives to the plan's argument on each call. memo.py has the same numbers.
enum { USE_NOTHING, USE_ADDRESS, USE_FLOAT64, USE_FLOAT32 };

typedef struct {
  int use;
  bool must_match; // A float that is not passed at run time counts by its value, which is `word`.
  Py_ssize_t argument;
  int64_t word;
} Binding;

typedef struct Entry {
  struct Entry *next; // In its bucket.
  uint64_t hash;
  PyObject *call, *nest, *held;
  Words arguments; // As on the first call; the bindings overwrite those that may change.
  Binding *bindings;
  size_t key_length;
  uint64_t key[];
} Entry;

// Both arrays grow with use, because a model has hundreds of functions that each see one or two shapes.
typedef struct {
  PyObject_HEAD size_t capacity, size, count;
  Entry **buckets;
  Entry **ring; // By age, with entry number `count` going to `count % size`.
} Memo;

static uint64_t hash_of(const Facts *facts) {
  uint64_t hash = 0;
  for (size_t i = 0; i < facts->key_length; i++)
    hash = ((hash << 5 | hash >> 59) ^ facts->key[i]) * 0x9E3779B97F4A7C15u;
  return hash >> 32;
}

static Entry **bucket_of(const Memo *memo, uint64_t hash) { return &memo->buckets[hash & (memo->size - 1)]; }

static bool matches(const Entry *entry, const Facts *facts) {
  if (entry->key_length != facts->key_length || memcmp(entry->key, facts->key, 8 * facts->key_length) != 0)
    return false;
  for (size_t i = 0; i < facts->leaf_count; i++)
    if (entry->bindings[i].must_match && entry->bindings[i].word != facts->leaves[i].word)
      return false;
  return true;
}

static const Entry *find(const Memo *memo, const Facts *facts) {
  uint64_t hash = hash_of(facts);
  const Entry *entry = memo->size ? *bucket_of(memo, hash) : NULL;
  while (entry && !(entry->hash == hash && matches(entry, facts)))
    entry = entry->next;
  return entry;
}

static int64_t narrow_to_float32(int64_t word) {
  union {
    int64_t word;
    double wide;
  } source = {word};
  union {
    float narrow;
    uint32_t word;
  } target = {(float)source.wide};
  return target.word;
}

static PyObject *run_entry(const Entry *entry, const Facts *facts) {
  int64_t arguments[entry->arguments.count + 1];
  memcpy(arguments, entry->arguments.at, 8 * (size_t)entry->arguments.count);
  for (size_t i = 0; i < facts->leaf_count; i++) {
    const Binding *binding = &entry->bindings[i];
    int64_t word = facts->leaves[i].word;
    if (binding->use != USE_NOTHING)
      arguments[binding->argument] = binding->use == USE_FLOAT32 ? narrow_to_float32(word) : word;
  }
  // Another thread may evict the entry while the kernels run.
  PyObject *call = Py_NewRef(entry->call), *nest = Py_NewRef(entry->nest);
  PyObject *results = prepared_call_run(call, arguments);
  if (results && nest == Py_None)
    Py_SETREF(results, Py_NewRef(PyTuple_GET_ITEM(results, 0)));
  else if (results && nest != (PyObject *)&PyTuple_Type)
    Py_SETREF(results, PyObject_CallOneArg(nest, results));
  Py_DECREF(nest);
  Py_DECREF(call);
  return results;
}

static PyObject *memo_recall(Memo *memo, PyObject *const *operands, Py_ssize_t count) {
  if (count != 2 || !PyTuple_CheckExact(operands[0]) || !PyDict_CheckExact(operands[1]))
    return PyErr_Format(PyExc_TypeError, "recall takes a tuple and a dict");
  Facts facts;
  const Entry *entry = facts_gather(&facts, operands[0], operands[1], NULL) ? find(memo, &facts) : NULL;
  PyObject *result = entry ? run_entry(entry, &facts) : Py_NewRef(Py_NotImplemented);
  facts_release(&facts);
  return result;
}

static void entry_free(Entry *entry) {
  if (!entry)
    return;
  Py_XDECREF(entry->call);
  Py_XDECREF(entry->nest);
  Py_XDECREF(entry->held);
  PyMem_Free(entry->arguments.at);
  PyMem_Free(entry->bindings);
  PyMem_Free(entry);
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

// Gives the entry that made way, if any.
static Entry *insert(Memo *memo, Entry *entry) {
  Entry **slot = &memo->ring[memo->count++ % memo->size], *oldest = *slot;
  if (oldest) {
    Entry **link = bucket_of(memo, oldest->hash);
    while (*link != oldest)
      link = &(*link)->next;
    *link = oldest->next;
  }
  link_entry(memo, *slot = entry);
  return oldest;
}

// False, perhaps with no error set, unless `uses` lists the very leaves that the facts do.
static bool bind(Entry *entry, const Facts *facts, PyObject *uses) {
  if ((size_t)PyList_GET_SIZE(uses) != facts->leaf_count)
    return false;
  if (!(entry->bindings = PyMem_Calloc(facts->leaf_count, sizeof(Binding))))
    return PyErr_NoMemory();
  for (size_t i = 0; i < facts->leaf_count; i++) {
    Binding *binding = &entry->bindings[i];
    const Leaf *leaf = &facts->leaves[i];
    PyObject *object;
    if (!PyArg_ParseTuple(PyList_GET_ITEM(uses, i), "Oin", &object, &binding->use, &binding->argument) ||
        object != leaf->object)
      return false;
    binding->must_match = leaf->is_float && binding->use == USE_NOTHING;
    binding->word = leaf->word;
  }
  return true;
}

static PyObject *memo_remember(Memo *memo, PyObject *operands) {
  PyObject *args, *kwargs, *call, *arguments, *uses, *nest;
  if (!PyArg_ParseTuple(operands, "O!O!O!OO!O", &PyTuple_Type, &args, &PyDict_Type, &kwargs, &PreparedCallType,
                        &call, &arguments, &PyList_Type, &uses, &nest))
    return NULL;
  PyObject *held = PyList_New(0);
  if (!held)
    return NULL;
  Facts facts;
  Entry *entry = NULL;
  if (facts_gather(&facts, args, kwargs, held) && !find(memo, &facts) &&
      !(entry = PyMem_Malloc(sizeof *entry + 8 * facts.key_length)))
    PyErr_NoMemory();
  if (entry) {
    *entry = (Entry){.hash = hash_of(&facts), .call = Py_NewRef(call), .nest = Py_NewRef(nest),
                     .held = Py_NewRef(held), .key_length = facts.key_length};
    memcpy(entry->key, facts.key, 8 * facts.key_length);
    bool must_grow = memo->count == memo->size && memo->size < memo->capacity;
    if ((!must_grow || grow(memo)) && words_from_sequence(arguments, &entry->arguments) &&
        bind(entry, &facts, uses))
      entry = insert(memo, entry);
    entry_free(entry); // Last, because destructors can run any Python code.
  }
  facts_release(&facts);
  Py_DECREF(held);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *memo_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
  Py_ssize_t capacity;
  if (!PyArg_ParseTuple(args, "n", &capacity))
    return NULL;
  if (capacity < 4 || (capacity & (capacity - 1)))
    return PyErr_Format(PyExc_ValueError, "the capacity must be a power of two from 4 up, not %zd", capacity);
  Memo *memo = (Memo *)type->tp_alloc(type, 0);
  if (memo)
    memo->capacity = (size_t)capacity;
  return (PyObject *)memo;
}

// A function among the arguments may refer back to the jitted function that owns this memo.
static int memo_traverse(Memo *memo, visitproc visit, void *arg) {
  for (size_t i = 0; i < memo->size; i++)
    if (memo->ring[i]) {
      Py_VISIT(memo->ring[i]->nest);
      Py_VISIT(memo->ring[i]->held);
    }
  return 0;
}

static void memo_dealloc(Memo *memo) {
  PyObject_GC_UnTrack(memo);
  for (size_t i = 0; i < memo->size; i++)
    entry_free(memo->ring[i]);
  PyMem_Free(memo->ring);
  Py_TYPE(memo)->tp_free(memo);
}

PyTypeObject MemoType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "fuser.runtime._native.Memo",
    .tp_doc = "A bounded map from the facts of a call to a prepared call.",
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
