use clscope_access::{FaultKind, Place};

use crate::support::*;

/// The faults of a launch of 1,024 work-items in groups of 64, with `?` after one that is not sure. Those in `a` are
/// given without its name.
fn faults(body: &str) -> String {
    let (kernel, footprint) = (with_body(body), run(body, [&[1024], &[64], &[]], [1000, 0]));
    let faults = footprint.faults.iter().filter(|fault| fault.place != Place::Argument(1)).map(|fault| {
        let name = if let Place::Array(array) = &fault.place { format!("{} ", array.name) } else { String::new() };
        let what = match &fault.kind {
            FaultKind::Outside { span, .. } => format!("{span:?} on line {}", kernel.lines[fault.line as usize].number),
            FaultKind::Misaligned { remainder } => format!("{} at {remainder}", fault.element.unwrap()),
        };
        format!("{name}{:?} {what}{}", fault.direction, if fault.is_sure { "" } else { "?" })
    });
    faults.collect()
}

#[test]
fn only_a_sure_access_outside_its_buffer_is_an_overrun() {
    let rows = [
        ("a[i] = 0;", ""),
        ("a[i + 1] = 0;", "Write 4..4100 on line 4"),
        ("data[i] = a[i - 1];", "Read -4..4092 on line 4"),
        ("if (i > 0) data[i] = a[i - 1];", ""),
        ("if (i <= n) a[i + 24] = 0;", "Write 96..4100 on line 4"),
        ("if (i < n) a[i + 24] = 0;", ""),
        ("for (int k = 0; k <= 1024; k++)\n a[k] = 0;", "Write 0..4100 on line 5"),
        ("if (data[i]) a[i + 1] = 0;", ""),
        ("if (data[i]) a[i + 1] = 0; else a[i + 1] = 1;", "Write 4..4100 on line 4"),
        ("for (j = 0; j < 1024; j++) a[j] = 0; a[j] = 1;", "Write 4096..4100 on line 4"),
        ("#ifdef cl_khr_int64\n if (i < n)\n#endif\n a[i + 1] = 0;", ""),
        ("typedef enum { X } M;@ M e = i - 1; if (e < (M)n) a[(int)e] = 0;", ""),
        ("a[data[i] + 5000] = 0;", ""),
        ("for (int k = 0; k < 5000; k++) { a[k] = 0; if (data[k & 1]) break; }", ""),
        ("data[0] = sizeof a[5000]; global int *end = &a[5000];", ""),
        ("void put(global int *p) {\n p[1024] = 0; }@ put(a);", "Write 4096..4100 on line 2"),
    ];
    check_all(&rows, faults);
}

#[test]
fn an_exact_index_under_a_test_of_other_data_is_a_possible_overrun() {
    let rows = [
        ("if (data[0]) a[i + 1] = 0;", "Write 4..4100 on line 4?"),
        ("if (i >= n || data[0] < 0) return; a[2 * i] = 0;", "Write 0..7996 on line 4?"),
        ("if (sqrt((float)data[i]) > 0.1f) a[2 * i] = 0;", "Write 0..8188 on line 4?"),
        ("if (data[0] && i < n) a[i + 1] = 0;", ""),
        ("if (i < data[0]) a[2 * i] = 0;", ""),
        ("if ((float)i < data[0]) a[2 * i] = 0;", ""),
        ("if (sqrt((float)i) < 3) a[2 * i] = 0;", ""),
        ("if (!data[i]) n = a[i - 1] + a[i + 1];", ""),
        ("if (data[0] > 2000) a[2000] = 0;", ""),
        ("for (int k = 0; k < data[0]; k++) a[2 * i + k] = 0;", ""),
        ("if (atomic_inc(data) < 5) a[2 * i] = 0;", ""),
    ];
    check_all(&rows, faults);
}

#[test]
fn a_kernels_own_arrays_have_bounds_too() {
    let rows = [
        ("int t[4]; for (int k = 0; k < 4; k++) t[k] = 0;", ""),
        ("int t[4]; for (int k = 0; k <= 4; k++) t[k] = 0;", "t Write 0..20 on line 4"),
        ("int t[] = {1, 2, 3}; n = t[3];", "t Read 12..16 on line 4"),
        ("int t[4]; t[-1] = 0;", "t Write -4..0 on line 4"),
        ("int t[2][3]; t[1][2] = 0; t[i & 1][i % 3] = 0; t[data[i]][0] = 0;", ""),
        ("int t[999]; for (int k = 0; k < n; k++) t[k] = 0;", "t Write 0..4000 on line 4"),
        ("int t[4]; if (m) t[4] = 0; if (data[0]) t[5] = 0; if (i < 4) t[i] = 0;", ""),
        (
            "void clear(int *p) { for (int k = 0; k < 8; k++) *p++ = 0; }@ int t[8], u[7]; clear(t); clear(u);",
            "u Write 0..32 on line 1",
        ),
        (
            "int one() { int t[2]; t[1] = 0; return 1; } int two() { int t[9]; t[8] = 0; return 2; }@ one(); two(); one();",
            "",
        ),
        ("int t[2], u[9]; int *p = data[0] ? t : u; p[8] = 0;", ""),
        ("struct { int x, y[2]; } s; s.y[2] = 0;", "s Write 12..16 on line 4"),
        ("local int t[64]; t[get_local_id(0)] = 0;", ""),
        ("local int t[32]; t[get_local_id(0)] = 0;", "t Write 0..256 on line 4"),
        ("local int t[64]; t[i] = 0;", "t Write 0..4096 on line 4"),
        ("local int t[64]; j = get_local_id(0); for (int s = 32; s > 0; s /= 2) if (j < s) t[j] += t[j + s];", ""),
        (
            "local int t[64]; j = get_local_id(0); for (int s = 64; s > 0; s /= 2) if (j < s) t[j] += t[j + s];",
            "t Read 4..512 on line 4",
        ),
        ("constant int t[] = {1, 2};@ n = t[i & 1] + t[i & 3];", "t Read 0..16 on line 4"),
    ];
    check_all(&rows, faults);
}

#[test]
fn a_local_argument_and_an_image_end_where_the_launch_says() {
    let rows = [
        ("t[get_local_id(0)] = 0; write_imagef(image, (int2)(get_global_id(0) / 4, 15), 0);", ""),
        ("t[get_local_id(0) + 1] = 0;", "Some(0) Outside { span: 4..260, size: 256 }"),
        ("write_imagef(image, (int2)(0, get_global_id(0)), 0);", "Some(1) Outside { span: 0..64, size: 16 }"),
        ("int y = get_global_id(0); if (y < get_image_height(image)) write_imagef(image, (int2)(0, y), 0);", ""),
    ];
    check_all(&rows, |body| {
        let kernel = kernel(format!("kernel void k(local int *t, write_only image2d_t image) {{ {body} }}"));
        let footprint = launch(&kernel, [&[64], &[64], &[]], &[]);
        footprint.faults.iter().map(|fault| format!("{:?} {:?}", fault.place.argument(), fault.kind)).collect()
    });
}

#[test]
fn an_access_is_misaligned_only_if_its_type_counts_on_more_than_it_gets() {
    let rows = [
        ("*(global int *)(c + 2) = 0;", "Write int at 2"),
        ("n = *(global int *)(c + 3 * i);", "Read int at 3"),
        ("n = *(global int *)(c + 8L * data[i] + 1);", "Read int at 1"),
        ("*(global int4 *)(a + 1) = 0;", "Write int4 at 4"),
        ("for (int k = 0; k < n; k++) m += *(global short *)(c + k);", "Read short at 1"),
        ("n = vload4(0, (global int *)(c + 1)).x;", "Read int at 1"),
        ("if (data[0]) *(global int *)(c + 2) = 0;", "Write int at 2?"),
        ("typedef struct { int x, y; } P;@ ((global P *)(c + 2))->y = 0;", "Write int at 2"),
        ("uchar t[16]; for (int k = 0; k < 4; k++) n += *(int *)(t + k);", "t Read int at 1"),
        ("uchar t[16]; n = *(int *)(t + 1);", ""),
        ("*(global int *)(c + n) = *(global int *)(c + data[i]);", ""),
        ("if (i % 4 == 0) *(global int *)(c + i) = 0;", ""),
        ("*(global int *)(c + (i & ~3)) = 0;", ""),
        ("if (((size_t)(c + i) & 3) == 0) *(global int *)(c + i) = 0;", ""),
        ("vstore4(vload4(0, a + 1), 0, a + 3);", ""),
        (
            "typedef struct __attribute__((packed)) { char t; int x, y[2]; } P;@ global P *p = (global P *)c + 2; p->x = p->y[1];",
            "",
        ),
        (
            "typedef int loose __attribute__((aligned(1)));@ *(global loose *)(c + 1) = ((global loose *)(c + 2))[1];",
            "",
        ),
    ];
    check_all(&rows, |body| {
        let (helpers, body) = body.split_once('@').unwrap_or(("", body));
        faults(&format!("{helpers}@ global uchar *c = (global uchar *)a; {body}"))
    });
}

#[test]
fn a_dimension_is_ignored_only_if_nothing_can_tell_its_work_items_apart() {
    let rows = [
        ("", "true"),
        ("barrier(CLK_LOCAL_MEM_FENCE); a[get_local_id(0)] = 0;", "true"),
        ("a[get_group_id(1)] = 0;", "false"),
        ("a[get_global_id(a[0])] = 0;", "false"),
        ("a[get_global_linear_id()] = 0;", "false"),
        ("a[get_sub_group_local_id()] = 0;", "false"),
        ("atomic_inc(a);", "false"),
        ("printf(\"here\");", "false"),
        ("a[elsewhere()] = 0;", "false"),
    ];
    check_all(&rows, |body| {
        let kernel =
            kernel(format!("int elsewhere(void); kernel void k(global int *a) {{ a[get_global_id(0)] = 1; {body} }}"));
        kernel.ignores_dimension(1).to_string()
    });
}

#[test]
fn a_test_for_nan_or_infinity_is_noted_where_it_can_run() {
    let rows = [
        ("n = isnan(x);", "isnan"),
        ("int sane(float x) { return isfinite(x); }@ n = sane(x);", "isfinite"),
        ("if (x != x) n = 0;", "x != x"),
        ("n = x == -INFINITY;", "== INFINITY"),
        ("int sane(float x) { return isfinite(x); }@ if (0) n = isnan(x);", ""),
        ("n = 2 * x != x; m = n != n; x = INFINITY;", ""),
    ];
    check_all(&rows, |body| {
        let (helpers, body) = body.split_once('@').unwrap_or(("", body));
        with_body(&format!("{helpers}@ float x = a[0]; {body}"))
            .finiteness_test
            .map_or(String::new(), |(words, _)| words)
    });
}

#[test]
fn a_format_is_a_misprint_only_if_it_is_certain_not_to_fit() {
    let rows = [
        (r#"printf("%d", get_global_id(0));"#, "`%d` a 64-bit integer"),
        (r#"printf("100%% %s %-8ld", "a", n);"#, "`%-8ld` an integer of 32 bits or fewer"),
        (r#"printf("%d %.2f", n, n);"#, "`%.2f` an integer"),
        (r#"printf("%x", 1.0f);"#, "`%x` a floating-point number"),
        (r#"printf("%d %d", n);"#, "`%d` no argument"),
        (r#"printf("%lu %hhd %c %f %p é%%d", get_global_id(0), (char)n, 'a', sqrt(2.0f), a);"#, ""),
        (r#"printf("%v2hld %d %zu", (int2)(1), n, sizeof n);"#, ""),
        (r#"printf("%" "ld", 1l); printf("%é"); printf("%");"#, ""),
        (r#"if (0) printf("%f", n);"#, ""),
    ];
    check_all(&rows, |body| with_body(body).misprint.map_or(String::new(), |(words, _)| words));
}

#[test]
fn a_read_is_first_only_if_it_is_sure_and_no_write_can_precede_it() {
    let rows = [
        ("a[i] = 0 * a[i];", "true"),
        ("a[i]++;", "true"),
        ("atomic_add(a, 1);", "true"),
        ("data[i] = a[data[i]];", "true"),
        ("if (m) a[i] = 0; data[i] = a[i];", "true"),
        ("for (int k = 0; k < n; k++) a[i] += k;", "true"),
        ("a[i] = 0; for (int k = 0; k < n; k++) a[i] += k;", "false"),
        ("for (int k = 0; k < n; k++) { if (k > 0) data[i] = a[k - 1]; a[k] = 0; }", "false"),
        ("a[i] = m ? a[i] : 0;", "false"),
        ("if (data[i]) data[i] = a[i];", "false"),
        ("if (get_local_id(0) == 0) atomic_inc(a);", "true"),
        ("if (data[i]) n = a[i]; else { a[i] = 0; n = a[i]; }", "false"),
        ("atomic_xchg(a, 1);", "false"),
    ];
    check_all(&rows, |body| {
        run(body, [&[8], &[], &[]], [4, 0])
            .first_reads
            .iter()
            .any(|read| read.argument == 0 && read.is_sure)
            .to_string()
    });
}
