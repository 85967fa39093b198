//! Walks a stack with the system's unwinder, by the tables that every x86-64 module has.
#![allow(unsafe_code)]

use std::ptr;

use windows_sys::Win32::System::Diagnostics::Debug::{
    CONTEXT, RtlCaptureContext, RtlLookupFunctionEntry, RtlVirtualUnwind, UNW_FLAG_NHANDLER,
};

use super::modules::Module;
use crate::os::{Frame, MAX_FRAMES};

pub struct Registers {
    pub stack_pointer: u64,
}

impl Registers {
    /// Reads the registers of the caller's frame. The values are valid until the caller returns.
    #[inline(always)]
    pub fn here() -> Self {
        let stack_pointer;
        // SAFETY: this only reads a register.
        unsafe { std::arch::asm!("mov {}, rsp", out(reg) stack_pointer, options(nomem, preserves_flags)) };
        Self { stack_pointer }
    }
}

/// The system needs this alignment, which the binding does not state.
#[derive(Default)]
#[repr(C, align(16))]
struct Aligned(CONTEXT);

#[derive(Default)]
pub struct Unwinder {}

impl Unwinder {
    pub fn new(_: &[Module]) -> Self {
        Self {}
    }

    /// The walk stops at code with no unwind table, such as a JIT compiler's output.
    pub fn walk(&mut self, registers: &Registers, read_word: impl Fn(u64) -> Option<u64>) -> Vec<Frame> {
        let (Aligned(context), mut frames) = (&mut Aligned::default(), Vec::new());
        // SAFETY: the context is aligned, and each step starts from a frame that is live on this thread's stack.
        unsafe {
            RtlCaptureContext(context);
            while frames.len() < MAX_FRAMES {
                let (mut base, at, before) = (0, context.Rip, context.Rsp);
                let function = RtlLookupFunctionEntry(at, &mut base, ptr::null_mut());
                if function.is_null() {
                    break;
                }
                let (mut data, mut frame) = (ptr::null_mut(), 0);
                RtlVirtualUnwind(
                    UNW_FLAG_NHANDLER,
                    base,
                    at,
                    function,
                    context,
                    &mut data,
                    &mut frame,
                    ptr::null_mut(),
                );
                let slot = context.Rsp.wrapping_sub(8);
                if context.Rsp <= before || context.Rip == 0 {
                    break;
                }
                // Frames below the caller's stack pointer belong to the walk itself.
                if slot >= registers.stack_pointer {
                    let Some(found) = read_word(slot) else { break };
                    frames.push(Frame { address: context.Rip, slot: (found == context.Rip).then_some((slot, found)) });
                }
            }
        }
        frames
    }
}
