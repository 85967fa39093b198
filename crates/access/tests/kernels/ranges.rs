use crate::support::*;

#[track_caller]
fn check(sizes: Sizes<'_>, values: [i32; 2], rows: &[(&str, &str)]) {
    check_all(rows, |body| describe(&run(body, sizes, values), 0));
}

#[test]
fn affine_indices_are_exact() {
    check(
        [&[64], &[16], &[8]],
        [50, 3],
        &[
            ("a[i] = 0;", "w 32..288"),
            ("a[i + n] += 1;", "rw 232..488"),
            ("a[2 * i + 1] = 0;", "w 68..72 ×64 by 8"),
            ("a[(i << 1) | 1] = 0;", "w 68..72 ×64 by 8"),
            ("a[2 * i] = 0; a[2 * i + 1] = 0;", "w 64..576"),
            ("a[100 - i] = 0;", "w 116..372"),
            ("a[i * m] = 0;", "w 96..100 ×64 by 12"),
            ("a[get_group_id(0) * get_local_size(0) + get_local_id(0)] = 0;", "w 0..256"),
            ("a[get_group_id(0)] = 0;", "w 0..16"),
            ("a[i - get_global_offset(0) + get_global_size(0)] = 0;", "w 256..512"),
            ("a += n; *(a + i - 1) = 0;", "w 228..484"),
            ("((global char *)a)[i] = 0;", "w 8..72"),
            ("((global int4 *)a)[i].y = 0;", "w 132..136 ×64 by 16"),
            ("((global int4 *)a)[i].zw = (int2)(0);", "w 136..144 ×64 by 16"),
            ("vstore3((int3)(0), i, a);", "w 96..864"),
            ("data[0] = vload4(i, a + 1).x;", "r 132..1156"),
            ("data[0] = vloada_half3(i, (global half *)a).x;", "r 64..70 ×64 by 8"),
            ("atomic_inc(a + m);", "rw 12..16"),
            ("*(global int *)((ulong)a + 4 * i) = 0;", "w 32..288"),
            ("typedef struct { char c; double d; short s; } S;@ ((global S *)a)[i].s = 0;", "w 208..210 ×64 by 24"),
            (
                "struct __attribute__((packed)) S { char c; int v; };@ ((global struct S *)a)[i].v = 0;",
                "w 41..45 ×64 by 5",
            ),
            ("int at(int x, int y) { return mad24(x, 2, y); }@ a[at(i, n)] = 0;", "w 264..268 ×64 by 8"),
            ("void next(int *p) { ++*p; }@ next(&i); a[i] = 0;", "w 36..292"),
            ("typedef struct { global int *p; int o; } V;@ V v = {a, n}, w = v; w.p[w.o + i] = 0;", "w 232..488"),
            ("enum { A = 2, B }; constant int C = B * sizeof(int);@ int t[C]; a[i + C] = 0;", "w 80..336"),
            ("int2 p = (int2)(i, 1) + (int2)(n); a[p.x - p.y] = 0;", "w 28..284"),
            ("enum { BIG = 0xd76aa478u };@ a[(BIG >> 28) + i] = 0;", "w 84..340"),
            (
                "\n#pragma pack(push, 2)\nstruct S { char c; int v; };\n#pragma pack(pop)\nstruct T { char c; int v; };@ ((global struct S *)a)[sizeof(struct T)].v = 0;",
                "w 50..54",
            ),
            (
                "typedef int __attribute__((aligned(1))) U; struct S { char c; U v; };@ ((global struct S *)a)[1].v = 0;",
                "w 6..10",
            ),
            ("struct S { char c; int v __attribute__((packed)); };@ ((global struct S *)a)[1].v = 0;", "w 6..10"),
            ("enum __attribute__((packed)) E { A, B };@ ((global enum E *)a)[i] = B;", "w 8..72"),
            ("a[i / 2] = 0;", "w 16..144"),
            ("a[i % 4] = 0;", "w 0..16"),
            ("a[(i / 8) * 16 + i % 8] = 0;", "w 64..96 ×8 by 64"),
            ("local int t[16]; async_work_group_copy(a + 16 * get_group_id(0), t, 16, 0);", "w 0..256"),
            ("local int t[16]; async_work_group_strided_copy(t, a, 4, m, 0);", "r 0..4 ×4 by 12"),
        ],
    );
}

#[test]
fn guards_narrow_a_range() {
    check(
        [&[64], &[16], &[]],
        [50, 0],
        &[
            ("if (i < n) a[i] = 0;", "w 0..200"),
            ("if (i >= n) return; a[i] = 0;", "w 0..200"),
            ("if (i > 0 && i < n - 1) a[i] = 0;", "w 4..196"),
            ("if (i < 2 || i >= n) return; a[i] = 0;", "w 8..200"),
            ("if (i < 2 || i >= n) a[i] = 0;", "w 0..8, w 200..256"),
            ("if (!(i < n)) {} else a[i] = 0;", "w 0..200"),
            ("if (i == 7) a[i] = 0;", "w 28..32"),
            ("if (i != 0) a[i] = 0;", "w 4..256"),
            ("if (get_local_id(0) == 0) a[i] = 0;", "w 0..4 ×4 by 64"),
            ("if (i % 2 == 1) a[i] = 0;", "w 4..8 ×32 by 8"),
            ("if ((i & 1) == m) a[i] = 0;", "w 0..4 ×32 by 8"),
            ("if (i & 1) a[i] = 0;", "w 4..8 ×32 by 8"),
            ("if (m) a[i] = 0;", ""),
            ("(m ? a : data)[i] = 0;", ""),
            ("(m ? data : a)[i] = 0;", "w 0..256"),
            ("a[min(i, n - 1)] = 0;", "w 0..200"),
            ("data[i] = a[clamp(i - 1, 0, n)];", "r 0..204"),
            ("uint u = i - 1; if (u < n) a[u] = 0;", "w 0..200"),
            ("data[i] = i < n ? a[i] : 0;", "r 0..200"),
            ("if (data[i]) data[i] = 1; else if (data[1] && data[2]) data[i] = 2; a[i] = 0;", "w 0..256"),
            ("switch (m) { case 1: a[1] = 0; case 0: a[2] = 0; break; default: a[3] = 0; }", "w 8..12"),
            ("if (i >= n) goto out; a[i] = 0; out: ;", "w 0..200"),
            ("j = get_group_id(0) * 32 + get_local_id(0); if (j < 2 * n) a[j] = 0;", "w 0..64 ×3 by 128, w 384..400"),
            ("switch (data[i]) { case 1: a[i] = 1; break; case 2: a[i] = 2; return; default: a[i] = 3; }", "w 0..256"),
            ("if (data) a[i] = 0;", "w 0..256"),
        ],
    );
}

#[test]
fn counted_loops_are_exact() {
    check(
        [&[64], &[16], &[]],
        [1000, 4],
        &[
            ("for (int k = 0; k < m; k++) a[i * m + k] = 0;", "w 0..1024"),
            ("for (int k = 0; k < 2; k++) a[i * m + k] = 0;", "w 0..8 ×64 by 16"),
            ("for (; i < n; i += get_global_size(0)) a[i] = 0;", "w 0..4000"),
            ("for (size_t k = i; k < 10; k += get_global_size(0)) a[k] = 0;", "w 0..40"),
            ("for (uint k = get_group_id(0) * 16 + get_local_id(0); k < n; k += 64) a[k] = 0;", "w 0..4000"),
            ("int y = i * 4; for (int k = 0; k < 4; k++) if (y < 10) a[y++] = 0;", "w 0..40"),
            ("for (int k = m; k >= 0; --k) a[k] = 0;", "w 0..20"),
            ("for (uint k = m; k > 0; k--) a[k - 1] = 0;", "w 0..16"),
            ("while (m--) a[m] = 0;", "w 0..16"),
            ("for (int k = 0; k != m; k++) a[k] = 0;", "w 0..16"),
            ("for (global int *p = a; p != a + m; p++) *p = 0;", "w 0..16"),
            ("global int *p = a; for (int k = 0; k < m; k++) { *p = 0; p += 3; }", "w 0..4 ×4 by 12"),
            ("int k = 0; do a[k] = 0; while (++k < m);", "w 0..16"),
            ("int k = 9; do a[k] = 0; while (++k < m);", "w 36..40"),
            ("for (int k = 0; ; k++) { if (k == m) break; a[k] = 0; }", "w 0..16"),
            ("for (int k = 0; k < 9; k++) { if (k < m) continue; a[k] = 0; }", "w 16..36"),
            ("for (int y = 0; y < m; y++) for (int x = 0; x < 3; x++) a[y * 8 + x] = 0;", "w 0..12 ×4 by 32"),
            ("for (int k = 0; k < m; k++) { int x = i * m + k; if (x < 250) a[x] = 0; }", "w 0..1000"),
            ("a += i * 12; for (int y = 0; y < m; y++) for (int x = 0; x < 3; x++) *a++ = 0;", "w 0..3072"),
            ("int k = 0; for (; k + 4 <= 10; k += 4) vstore4(0, 0, a + k); for (; k < 10; k++) a[k] = 0;", "w 0..40"),
            ("for (int s = 8; s > 0; s >>= 1) if (get_local_id(0) < s) data[i] = a[i + s];", "r 4..64 ×4 by 64"),
            ("for (int k = 1; k < m * 4; k *= 2) a[i + k] = 0;", "w 4..288"),
            ("for (int k = 0; k < m - 4; k++) a[k] = 0;", ""),
            ("for (int k = 0; k < data[0]; k++) if (data[k]) break; a[i] = 0;", "w 0..256"),
            ("for (int d = -1; d <= 1; d++) if (i + d >= 0 && i + d < 64) data[0] += a[i + d];", "r 0..256"),
        ],
    );
}

#[test]
fn more_dimensions_keep_their_pitches() {
    let tile = [
        ("a[j * n + i] = 0;", "w 272..304 ×4 by 128"),
        ("if (i < 6 && j < 4) a[j * n + i] = 0;", "w 272..280 ×2 by 128"),
    ];
    check([&[8, 4], &[], &[4, 2]], [32, 0], &tile);
    check(
        [&[2, 3, 4], &[], &[]],
        [4, 16],
        &[
            ("a[get_global_id(2) * m + j * n + i] = 0;", "w 0..8 ×3 by 16 ×4 by 64"),
            ("a[get_global_id(2) * 256 + j * m + 2 * i] = 0;", "w 0..4 ×2 by 8 ×3 by 64, w? 0..12 ×3 by 64 ×4 by 1024"),
            ("a[get_global_linear_id()] = 0;", "w 0..96"),
            ("a[get_global_id(3)] = 0;", "w 0..4"),
        ],
    );
}

#[test]
fn a_local_size_that_the_runtime_chooses_is_not_guessed() {
    check(
        [&[64], &[], &[]],
        [0, 0],
        &[
            ("a[get_group_id(0) * get_local_size(0) + get_local_id(0)] = 0;", "w 0..256"),
            ("a[get_local_id(0)] = 0;", "w 0..4, w? 0..256"),
            ("if (get_local_id(0) == 5) a[i] = 0;", "w? 0..256"),
        ],
    );
}

#[test]
fn a_vague_quotient_is_not_sure_of_each_value_that_it_could_have() {
    let footprint = run("a[((int)(get_num_groups(0) * (j + 7)) + i) / 4] = 0;", [&[3, 2], &[], &[]], [0, 0]);
    assert_eq!(describe(&footprint, 0), "w~ 4..28");
}

#[test]
fn what_depends_on_data_is_never_sure() {
    check(
        [&[64], &[16], &[]],
        [50, 4],
        &[
            ("a[data[i]] = 0;", "w~ 0..4096"),
            ("a[i * i] = 0;", "w~ 0..4096"),
            ("a[(uchar)data[i]] = 0;", "w~ 0..1024"),
            ("a[data[i] & 15] = 0;", "w~ 0..64"),
            ("if (data[i]) a[i] = 0;", "w? 0..256"),
            ("if (data[i]) return; a[i] = 0;", "w? 0..256"),
            ("uint x = data[i]; if (x < n) a[x] = 0;", "w? 0..200"),
            ("(data[i] ? a : data)[i] = 0;", "w? 0..256"),
            ("for (int k = 0; k < m; k++) { if (data[k]) return; } a[i] = 0;", "w? 0..256"),
            ("for (int k = 0; k < m; k++) { a[k] = 0; if (data[k]) break; }", "w 0..4, w? 0..16"),
            ("for (int k = 0; k < data[0]; k++) a[k] = 0;", "w? 0..4096"),
            ("for (uchar k = 250; k < 300; k++) a[k] = 0;", "w 1000..1004, w? 0..1024"),
            ("data[a - data + i] = 0;", "w? 0..4096"),
            ("int t[2] = {0, 0}; t[data[0]] = 9; a[t[0]] = 0;", "w~ 0..4096"),
        ],
    );
}

#[test]
fn arguments_in_structs_vectors_and_floats_count() {
    let numbers: Vec<u8> = [3, 2, 10, 0].into_iter().flat_map(i32::to_le_bytes).collect();
    let sources = [
        (
            "kernel void k(global int *a, uint4 s) { for (uint i = get_global_id(0); i < s.z; i += 4) a[i * s.y + s.x] = 0; }",
            "w 12..16 ×10 by 8",
        ),
        (
            "typedef struct { int o; int s[2]; } P; kernel void k(global int *a, P p) { a[p.o + p.s[1]] = 0; }",
            "w 52..56",
        ),
        ("kernel void k(global int *a, float4 f) { if (f.w != 0) a[0] = 0; if (f.w >= 0.0f) a[1] = 0; }", "w 4..8"),
    ];
    check_all(&sources, |text| describe(&launch(&kernel(text), [&[4], &[], &[]], &[&numbers]), 0));
}

#[test]
fn pixels_are_bytes_of_their_image() {
    let sources = [
        ("write_imagei(a, p, 0);", "w 64..80 ×2 by 64"),
        ("write_imagei(a, p + (int2)(14, 0), 0);", "w 120..128 ×2 by 64"),
        ("if (all(p < get_image_dim(a) / 8)) write_imagei(a, p, 0);", "w 64..72"),
        ("read_imagei(a, CLK_ADDRESS_CLAMP_TO_EDGE, p - (int2)(9, 0));", "r? 64..68 ×2 by 64"),
        ("read_imagef(a, CLK_FILTER_LINEAR, (float2)(0.5f));", "r~ 0..1024"),
    ];
    check_all(&sources, |body| {
        let text = format!(
            "kernel void k(read_write image2d_t a) {{ int2 p = (int2)(get_global_id(0), get_global_id(1)); {body} }}"
        );
        describe(&launch(&kernel(text), [&[4, 2], &[], &[0, 1]], &[]), 0)
    });
}

#[test]
fn what_depends_on_a_vendors_macro_is_doubtful() {
    let body = "#ifdef __AMDGCN__\n a[1] = 0;\n#else\n a[2] = 0;\n#endif\n a[9] = 0;";
    check([&[1], &[], &[]], [0, 0], &[(body, "w 36..40, w? 4..8, w? 8..12")]);
}
