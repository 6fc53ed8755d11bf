#include <Python.h>

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "answer"};

PyMODINIT_FUNC PyInit_answer(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module != NULL && PyModule_AddIntConstant(module, "value", 6L * 7) < 0)
        Py_CLEAR(module);
    return module;
}
