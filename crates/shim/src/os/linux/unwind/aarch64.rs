//! One step of a stack walk on 64-bit Arm.
//!
//! This reads the tables with gimli, since framehop rejects those of a function that signs its return address. Ubuntu,
//! Fedora and Android build their code that way.
#![allow(unsafe_code)]

use std::ops::Range;

use gimli::{
    AArch64, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext, UnwindSection,
    UnwindTableRow, Vendor,
};

use crate::os::modules::Module;

/// Code with no tables is passed by its frame pointer, which does not tell the caller's stack pointer on this processor.
const UNKNOWN: u64 = 0;

#[derive(Clone, Copy)]
pub struct Registers {
    pub stack_pointer: u64,
    pub(super) frame_pointer: u64,
    pub(super) instruction: u64,
}

impl Registers {
    /// Reads the registers of the caller's frame. The values are valid until the caller returns.
    #[inline(always)]
    pub fn here() -> Self {
        let (stack_pointer, frame_pointer, instruction);
        // SAFETY: this only reads registers. Naming `lr` makes the function save its return address before this point.
        unsafe {
            std::arch::asm!(
                "adr x0, .", "mov x1, sp", "mov x2, x29",
                out("x0") instruction, out("x1") stack_pointer, out("x2") frame_pointer, out("lr") _,
                options(nomem, preserves_flags),
            );
        }
        Self { stack_pointer, frame_pointer, instruction }
    }
}

/// Removes the code that pointer authentication puts in the high bits of a return address.
pub fn without_signature(mut word: u64) -> u64 {
    // SAFETY: this is `xpaclri`, which changes only `lr`, and does nothing on a processor that lacks it.
    unsafe { std::arch::asm!("hint #7", inout("lr") word, options(pure, nomem, nostack, preserves_flags)) };
    word
}

#[derive(Default)]
pub struct Tables {
    modules: Vec<Sections>,
    context: UnwindContext<usize>,
}

struct Sections {
    code: Range<u64>,
    index: &'static [u8],
    frames: &'static [u8],
}

impl Tables {
    pub fn new(modules: &[Module]) -> Self {
        let sections = |module: &Module| {
            module.unwind_tables().map(|(index, frames)| Sections { code: module.range.clone(), index, frames })
        };
        Self { modules: modules.iter().filter_map(sections).collect(), context: UnwindContext::new() }
    }

    pub fn caller(&mut self, at: &Registers, is_first: bool, read: impl Fn(u64) -> Option<u64>) -> Option<Registers> {
        // A return address can lie past the end of a function whose last instruction is a call.
        let Some(row) = self.row(at.instruction - u64::from(!is_first)) else {
            let instruction = without_signature(read(at.frame_pointer.checked_add(8)?)?);
            return Some(Registers { stack_pointer: UNKNOWN, frame_pointer: read(at.frame_pointer)?, instruction });
        };
        let frame = match *row.cfa() {
            _ if at.stack_pointer == UNKNOWN => match row.register(AArch64::X29)? {
                RegisterRule::Offset(offset) => at.frame_pointer.checked_sub_signed(offset),
                _ => None,
            },
            CfaRule::RegisterAndOffset { register: AArch64::SP, offset } => at.stack_pointer.checked_add_signed(offset),
            CfaRule::RegisterAndOffset { register: AArch64::X29, offset } => {
                at.frame_pointer.checked_add_signed(offset)
            }
            _ => None,
        }?;
        let saved = |register| match row.register(register)? {
            RegisterRule::Offset(offset) => read(frame.checked_add_signed(offset)?),
            _ => None,
        };
        let frame_pointer = saved(AArch64::X29).unwrap_or(at.frame_pointer);
        Some(Registers { stack_pointer: frame, frame_pointer, instruction: without_signature(saved(AArch64::X30)?) })
    }

    fn row(&mut self, address: u64) -> Option<&UnwindTableRow<usize>> {
        let Sections { index, frames, .. } = self.modules.iter().find(|module| module.code.contains(&address))?;
        let bases =
            BaseAddresses::default().set_eh_frame_hdr(index.as_ptr() as u64).set_eh_frame(frames.as_ptr() as u64);
        let index = EhFrameHdr::new(index, NativeEndian).parse(&bases, 8).ok()?;
        let mut frames = EhFrame::new(frames, NativeEndian);
        frames.set_vendor(Vendor::AArch64);
        index
            .table()?
            .unwind_info_for_address(&frames, &bases, &mut self.context, address, EhFrame::cie_from_offset)
            .ok()
    }
}
