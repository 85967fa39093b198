use clscope_access::Usage;
use proptest::prelude::*;

use crate::support::*;

#[test]
fn deep_nesting_and_blowups_hit_a_limit() {
    let nest = |open: &str, core: &str, close: &str| format!("{}{core}{}", open.repeat(20_000), close.repeat(20_000));
    let doubling: String =
        (0..60).map(|n| format!("void f{}(global int *p) {{ f{n}(p); f{n}(p + 1); }}\n", n + 1)).collect();
    let chain: String = (0..500).map(|n| format!("void f{}(global int *p) {{ f{n}(p); }}\n", n + 1)).collect();
    let bodies = [
        format!("*a = {};", nest("(", "0", ")")),
        format!("*a = {};", nest("- ", "0", "")),
        format!("*a = {};", nest("(int)", "0", "")),
        format!("*a = {};", nest("n ? 0 : ", "0", "")),
        format!("*a = {};", nest("n = ", "0", "")),
        format!("*a = {};", nest("min(0, ", "0", ")")),
        format!("*a = {};", nest("data[", "0", "]")),
        format!("int t = {}; *a = 0;", nest("{", "0", "}")),
        format!("int {}; *a = 0;", nest("*", "p", "")),
        format!("int {}; *a = 0;", nest("", "p", "[1]")),
        format!("{} s; *a = 0;", nest("struct {", "int", " x; }")),
        nest("{", "*a = 0;", "}"),
        nest("if (n) ", "*a = 0;", ""),
        format!("{} *a = 0;", "while (n--) ".repeat(40)),
        format!("void f0(global int *p) {{ *p = 0; }}\n{doubling}@ f60(a);"),
        format!("void f0(global int *p) {{ *p = 0; }}\n{chain}@ f500(a);"),
    ];
    for body in bodies {
        assert_eq!(with_body(&body).usage(0), Usage::Unknown, "{body:.80}");
    }
}

#[test]
fn long_flat_code_is_followed_and_long_formulas_become_vague() {
    let long = |part: &str, end: &str| describe(&run(&(part.repeat(3000) + end), [&[4], &[], &[]], [1, 0]), 0);
    assert_eq!(long("if (m == 7) {} else ", "if (m == 0) {} a[i] = 0;"), "w 0..16");
    assert_eq!(long("i = i * n + m;", "a[i] = 0;"), "w~ 0..4096");
    assert_eq!(long("if (i & data[n++]) m++;", "a[m] = 0;"), "w~ 0..4096");
}

const SEED: &str = "typedef struct S { global int * p ; int o [ 2 ] ; union { uint2 v ; long l ; } ; } S ; enum { E = 3 } ; \
    int f ( S * s , int x ) { switch ( x ) { case E : return s -> o [ 1 ] ; default : x ++ ; } return x ; } \
    kernel void k ( global int * a , read_write image2d_t b , int n , long m ) { size_t i = get_global_id ( 0 ) ; \
    S s = { . p = a , { n , 2 } } ; s . l = m ; if ( i >= n || ! a ) goto end ; \
    for ( int k = 0 ; k != n ; k += 1 ) { if ( k % 3 ) continue ; s . p [ ( i * m + k ) / 2 >> 1 & 255 ] += f ( & s , k ) ; } \
    do { vstore4 ( ( int4 ) ( s . v . yx , 0 , 1 ) , min ( n , 9 ) - i , a ) ; } while ( -- m > 0 ) ; \
    write_imagei ( b , ( int2 ) ( i , n ? sizeof s : m << 62 ) , atomic_add ( a ++ , 0x7fffffff ) ) ; end : ; }";

fn extreme() -> impl Strategy<Value = i64> {
    (any::<i64>(), 0..64).prop_map(|(value, shift)| value >> shift)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), cases: 4000, ..Default::default() })]

    #[test]
    fn no_mutation_of_a_kernel_and_no_launch_panics(
        edits in prop::collection::vec((0..3, any::<prop::sample::Index>(), any::<prop::sample::Index>()), 0..4),
        numbers in [extreme(), extreme(), extreme(), extreme(), extreme()],
    ) {
        let mut words: Vec<_> = SEED.split(' ').collect();
        for &(kind, at, from) in &edits {
            let (at, word) = (at.index(words.len()), *from.get(&words));
            match kind {
                0 => words[at] = word,
                1 => words.insert(at, word),
                _ => _ = words.remove(at),
            }
        }
        let kernel = kernel(words.join(" "));
        prop_assert!(!edits.is_empty() || kernel.usage(0) == Usage::ReadWrite, "{:?}", kernel.failure);
        if kernel.failure.is_none() {
            let [global, local, offset, n, m] = numbers.map(|number| number as u64);
            let footprint = launch(&kernel, [&[global], &[local], &[offset]], &[&n.to_le_bytes(), &m.to_le_bytes()]);
            prop_assert!(footprint.touches.iter().all(|touch| !touch.region.is_empty() && touch.region.span().end <= BUFFER_BYTES));
        }
    }
}
