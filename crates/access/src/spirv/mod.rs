//! Turns SPIR-V for OpenCL into [`crate::ir`]. An instruction that is not known here lets its operands escape.

mod arithmetic;
mod composite;
mod decode;
mod function;
mod image;
mod instruction;
mod library;
mod memory;
mod module;
mod types;
mod work_item;

use crate::code::{File, Il};
use crate::ir::{Function, Parameter, Unit};
use module::Module;

type Result<T> = std::result::Result<T, String>;

pub fn unit(il: &Il) -> Result<Box<dyn Unit>> {
    Ok(Box::new(Module::new(decode::instructions(&il.bytes)?, &il.constants)?))
}

impl Unit for Module {
    fn function(&mut self, name: &str) -> Option<Result<Function>> {
        Some(function::translate(self, function::unwrapped(self, self.body_named(name)?)))
    }

    fn parameters(&self, name: &str) -> Option<Vec<Parameter>> {
        function::parameters(self, function::unwrapped(self, self.body_named(name)?)).ok()
    }

    fn files(&self) -> &[File] {
        &self.files
    }

    fn address_bits(&self) -> u8 {
        self.address_bits
    }

    fn has_variables(&self) -> bool {
        self.has_variables
    }
}

fn invalid() -> String {
    "the SPIR-V module is not valid".into()
}
