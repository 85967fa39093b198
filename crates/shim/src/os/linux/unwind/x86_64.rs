//! One step of a stack walk on x86-64.
#![allow(unsafe_code)]

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Unwinder as _};

use crate::os::modules::Module;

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
        // SAFETY: this only reads registers.
        unsafe {
            std::arch::asm!(
                "lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
                out("rax") instruction, out("rcx") stack_pointer, out("rdx") frame_pointer,
                options(nomem, preserves_flags),
            );
        }
        Self { stack_pointer, frame_pointer, instruction }
    }
}

/// This processor does not sign return addresses.
pub fn without_signature(word: u64) -> u64 {
    word
}

#[derive(Default)]
pub struct Tables {
    unwinder: UnwinderX86_64<&'static [u8]>,
    cache: CacheX86_64,
}

impl Tables {
    pub fn new(modules: &[Module]) -> Self {
        let mut tables = Self::default();
        for module in modules {
            let Some((index, frames)) = module.unwind_tables() else { continue };
            let place = |bytes: &[u8]| {
                let start = (bytes.as_ptr() as u64).wrapping_sub(module.bias);
                Some(start..start + bytes.len() as u64)
            };
            let sections = ExplicitModuleSectionInfo {
                eh_frame_hdr_svma: place(index),
                eh_frame_hdr: Some(index),
                eh_frame_svma: place(frames),
                eh_frame: Some(frames),
                ..Default::default()
            };
            let module = framehop::Module::new(String::new(), module.range.clone(), module.bias, sections);
            tables.unwinder.add_module(module);
        }
        tables
    }

    pub fn caller(&mut self, at: &Registers, is_first: bool, read: impl Fn(u64) -> Option<u64>) -> Option<Registers> {
        let address = match is_first {
            true => FrameAddress::from_instruction_pointer(at.instruction),
            false => FrameAddress::from_return_address(at.instruction)?,
        };
        let mut state = UnwindRegsX86_64::new(at.instruction, at.stack_pointer, at.frame_pointer);
        let found = self.unwinder.unwind_frame(address, &mut state, &mut self.cache, &mut |slot| read(slot).ok_or(()));
        Some(Registers { instruction: found.ok()??, stack_pointer: state.sp(), frame_pointer: state.bp() })
    }
}
