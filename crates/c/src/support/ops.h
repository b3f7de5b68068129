/* `data` points to index zero, and strides count elements. */
typedef struct {
    void *data;
    int type, rank;
    const ptrdiff_t *shape, *strides;
} @model_tensor;

/* Every attribute has its text. A number, a truth value or a list of those has its numbers too. */
typedef struct {
    const char *name, *text;
    int count;
    const double *numbers;
} @model_attribute;

typedef struct {
    @model_tensor result;
    int operand_count, attribute_count;
    const @model_tensor *operands;
    const @model_attribute *attributes;
    void *scratch; /* The working space that the op's `kernel` asks for, or NULL. */
} @model_call;

/* You supply a kernel for each of these ops, which writes only the result and returns 0 on success.
 * Where the op declares that it may, the result lies over an operand: read each element before you write it. */
