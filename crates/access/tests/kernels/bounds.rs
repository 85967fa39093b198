use crate::support::*;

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
    check_all(&rows, |body| {
        let (kernel, footprint) = (with_body(body), run(body, [&[1024], &[], &[]], [1000, 0]));
        let overruns = footprint.overruns.iter().filter(|it| it.argument == 0);
        overruns
            .map(|it| format!("{:?} {:?} on line {}", it.direction, it.bytes, kernel.lines[it.line as usize].number))
            .collect()
    });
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
