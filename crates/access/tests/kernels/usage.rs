use clscope_access::{Code, Program};

use crate::support::*;

#[track_caller]
fn check(rows: &[(&str, &str)]) {
    check_all(rows, |body| with_body(body).usage(0).name().to_owned());
}

#[test]
fn pointers_are_followed() {
    check(&[
        ("data[i] = sizeof *a + (a != 0); // a[0] = 1;", "none"),
        ("prefetch(a, 4); printf(\"%p\", a); data[0] = (a + 3) - a;", "none"),
        ("if (0) a[0] = 0; return; a[1] = 0;", "none"),
        ("{ global int *a = data; *a = 0; }", "none"),
        ("data[i] = i[a];", "read"),
        ("data[a[i]]++;", "read"),
        ("int peek(global int *p) { return *p; } void poke(global int *p) { *p = 0; }@ peek(a); poke(data);", "read"),
        ("global int *p = a; n = *p; p = data; *p = n;", "read"),
        (
            "typedef struct { global int *in, *out; } S; void f(S *s) { *s->out = *s->in; }@ S s = {.out = data, .in = a}; f(&s);",
            "read",
        ),
        ("global int *both[] = {a, data}; *both[1] = *both[0];", "read"),
        ("atomic_load((global atomic_int *)a);", "read"),
        ("global int *id(global int *p) { return p; }@ *id(a) = 0;", "write"),
        ("void get(global int **out, global int *p) { *out = p; }@ global int *p; get(&p, a); *p = 0;", "write"),
        ("global int *both[2]; both[0] = a; both[1] = data; *both[n] = 0;", "write"),
        ("global int *p = data, *q = data, *r = a; while (n--) { *p = 0; p = q; q = r; }", "write"),
        ("union { global int *p; ulong u; } x, y; x.p = a; y.u = x.u ^ 0; *y.p = 0;", "write"),
        ("uint2 halves = as_uint2((ulong)a); *(global int *)as_ulong(halves) = 0;", "write"),
        ("struct { global int *p[2]; } s = {data, a}; *s.p[1] = 0;", "write"),
        ("*(global int *)(const global int *)a = 0;", "write"),
        ("frexp(1.0f, a);", "write"),
        ("sincos(1.0f, (global float *)a + i);", "write"),
        ("vstore_half_rte(1.0f, i, (global half *)a);", "write"),
        ("*({ n++; a; }) = 0;", "write"),
        (
            "__attribute__((overloadable)) void f(global int *p) { *p = 0; } __attribute__((overloadable)) void f(global float *p) {}@ f(a);",
            "write",
        ),
        (
            "#define F __attribute__((overloadable)) void f\nF(int *p) {} F(const global int *p) { p[0] + 1; } F(local int *p) { *p = 0; }@ f(&a[1]); a[0] = 0;",
            "read-write",
        ),
        ("a[i] <<= 1;", "read-write"),
        ("atom_cmpxchg(a, 0, 1);", "read-write"),
    ]);
}

#[test]
fn a_pointer_that_escapes_is_unknown() {
    check(&[
        ("n = a[0]; void elsewhere(global int *); elsewhere(a);", "unknown"),
        ("vendor_function(a + 1);", "unknown"),
        ("struct { global int *p; } s = {a}; vendor_function(&s);", "unknown"),
        ("local ulong slot; slot = (ulong)a;", "unknown"),
        ("*(global ulong *)data = (ulong)a;", "unknown"),
        ("global int *global stash;@ stash = a;", "unknown"),
        ("asm volatile(\"st [%0], 1\" :: \"l\"(a));", "unknown"),
        ("n = *a; **(global int *global *)data = 0;", "unknown"),
        ("enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ a[0] = 0; });", "unknown"),
        ("n = *a; *(Undeclared)&a[0] = 0;", "unknown"),
        ("if (n) goto in; while (m--) { n++; in: *a = 0; }", "unknown"),
        ("void f(global int *p) { f(p); }@ f(a);", "unknown"),
        ("#pragma pack(N)\nstruct S { char c; int v; };@ ((global struct S *)a)->v = 0;", "unknown"),
        ("vendor_function(data); n = *a;", "read"),
    ]);
}

#[test]
fn code_that_is_not_understood_costs_only_what_depends_on_it() {
    let broken =
        "template <class T> T twice(T x) { return x + x; } typedef int ^block;\nvoid odd(global int *p) { p ?: $; }\n";
    for (body, usages) in [("*a = *data;", ["write", "read"]), ("odd(a); n = *data;", ["unknown", "read"])] {
        let kernel = with_body(&format!("{broken}@{body}"));
        assert_eq!([0, 1].map(|index| kernel.usage(index).name()), usages);
    }
    assert!(
        with_body(&format!("{broken}@odd(a);"))
            .escape(0)
            .unwrap()
            .contains("`odd`, which is not followed: `:` is not understood, on line 2")
    );
}

#[test]
fn linked_units_call_each_other_and_keep_their_static_functions() {
    let units = [
        "static void own(global int *p) { *p = 0; } void shared(global int *p) { own(p); }",
        "void shared(global int *); static void own(global int *p) {} kernel void k(global int *a, global int *b) { shared(a); own(b); }",
    ];
    let kernel = Program::new(units.map(|text| Code::Source(source(text))).into()).kernel("k");
    assert_eq!([0, 1].map(|index| kernel.usage(index).name()), ["write", "none"]);
}

#[test]
fn a_line_has_its_text_however_the_file_was_saved() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = ["\u{feff}kernel void k(global int *a) {", "  *a = 0; /* ", "*/ }"].join(ending);
        let kernel = kernel([text.as_bytes(), b" // Gr\xf6\xdfe"].concat());
        assert_eq!((kernel.lines[0].number, kernel.lines[0].text.as_str()), (2, "  *a = 0; /* "));
    }
}
