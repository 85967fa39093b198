//! Suppression files.

use clscope_check::Suppressions;
use clscope_trace::Outcome;

use crate::calls::*;
use crate::script::*;

/// Whether `text` hides a race of kernel `blur`, in function `step10`, with a read in `step11`.
fn hides(text: &str) -> bool {
    let (mut s, [first, second], buffer) = two_queues();
    let kernel = s.kernel("blur", 0, buffer);
    s.line = Some(10);
    s.launch(first, kernel, 8);
    s.line = Some(11);
    s.read(second, buffer, true, &[]);
    let (model, _, findings) = check(&s.end(Outcome::Exited(0)));
    Suppressions::parse(text).unwrap().hides(&model, &findings[0])
}

#[test]
fn every_field_of_an_entry_must_match() {
    for fields in [
        "rule = 'missing-dependency'",
        "kernel = 'bl*'",
        "function = 'step11'",
        "file = 'app.c'",
        "file = 'src/*.c'\nkernel = 'blur'",
    ] {
        assert!(hides(&format!("[[suppress]]\n{fields}")), "{fields}");
    }
    for fields in
        ["rule = 'leak'", "kernel = 'blu'", "function = 'step3'", "file = 'pp.c'", "file = 'app.c'\nkernel = 'sharpen'"]
    {
        assert!(!hides(&format!("[[suppress]]\n{fields}")), "{fields}");
    }
}

#[test]
fn a_file_from_windows_means_the_same() {
    assert!(hides("\u{feff}# Known.\r\n[[suppress]]\r\nfile = 'src\\app.c'\r\nreason = 'halves'\r\n"));
}

#[test]
fn a_mistake_is_told_with_its_line() {
    let mistakes = [
        ("\u{feff}\r\n[[suppress]]\r\nrule = 'missing-dependancy'\r\n", 3, "no rule \"missing-dependancy\""),
        ("[[suppress]]\nrule = 'leak'\nkernal = 'k'\n", 3, "unknown field `kernal`"),
        ("[[suppress]]\nrule = 'leak'\n\n[[suppress]]\nreason = 'why not'\n", 4, "would hide everything"),
        ("[[suppress]]\nkernel = 'k['\n", 2, "unclosed"),
        ("\n\n[[supress]]\nrule = 'leak'\n", 3, "unknown field `supress`"),
        ("[[suppress]]\nrule = leak\n", 2, "quoted"),
    ];
    for (text, line, words) in mistakes {
        let error = Suppressions::parse(text).err().unwrap();
        assert!(error.line == line && error.message.contains(words), "{text:?}: {error}");
    }
}
