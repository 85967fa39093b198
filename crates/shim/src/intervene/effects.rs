//! Works out which host memory a command borrows, and which it may change. The shim does not read kernels, so it
//! assumes the worst case.

use std::ops::Range;

use clscope_trace::Api;
use clscope_trace::api::{Kind, Type};
use clscope_trace::cl::CL_MEM_OBJECT_PIPE;

use super::objects::{Argument, Objects};
use super::read_words;
use super::rows::{self, Rows};
use crate::call::Call;

const EVERYTHING: Range<u64> = 0..u64::MAX;

#[derive(Default)]
pub struct Effects {
    /// The host memory that the command borrows, each range with the memory object that it backs, if any.
    pub loans: Vec<(Option<u64>, Rows)>,
    pub changes: Vec<Range<u64>>,
    /// The command is a map, so it changes memory whose address is known only when the call returns.
    pub is_map: bool,
    pub read_back: Rows,
    /// The command may be unable to end until the host, or a later command, has done something.
    pub may_need_host: bool,
}

/// Returns the named argument, or 0 if the entry point has no such parameter.
pub fn argument(call: &Call<'_>, name: &str) -> u64 {
    call.api.signature().position(name).map_or(0, |index| call.args[index])
}

pub fn triple(call: &Call<'_>, name: &str) -> Option<[u64; 3]> {
    read_words(call, argument(call, name), 3)?.try_into().ok()
}

/// The indices of a wait list's length and of the list.
pub fn wait_list_at(api: Api) -> Option<(usize, usize)> {
    let mut params = api.signature().params.iter().enumerate();
    params
        .find_map(|(index, param)| if let Type::Events(count) = param.ty { Some((count.into(), index)) } else { None })
}

pub fn wait_list(call: &Call<'_>) -> Option<Vec<u64>> {
    let (count, list) = wait_list_at(call.api)?;
    read_words(call, call.args[list], call.args[count])
}

pub fn freed_pointers(call: &Call<'_>) -> Vec<u64> {
    match call.api.freed_pointer() {
        Some(index) => vec![call.args[index]],
        // With a callback, it is the callback that frees the memory, if anything does.
        _ if call.args[3] != 0 => Vec::new(),
        _ => read_words(call, call.args[2], call.args[1]).unwrap_or_default(),
    }
}

/// The source and the destination of a transfer, where they are given by address. Rows that are not known are empty.
pub fn transfer(call: &Call<'_>, objects: &Objects) -> [Option<Rows>; 2] {
    use Api::*;
    let line = |pointer| Some(rows::line(argument(call, pointer), argument(call, "size")));
    match call.api {
        clEnqueueWriteBuffer => [line("ptr"), None],
        clEnqueueReadBuffer => [None, line("ptr")],
        clEnqueueWriteBufferRect => [Some(rectangle(call).unwrap_or_default()), None],
        clEnqueueReadBufferRect => [None, Some(rectangle(call).unwrap_or_default())],
        clEnqueueWriteImage => [Some(pixels(call, objects).unwrap_or_default()), None],
        clEnqueueReadImage => [None, Some(pixels(call, objects).unwrap_or_default())],
        clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL => [line("src_ptr"), line("dst_ptr")],
        _ => [None, None],
    }
}

/// The ids of the memory objects among a call's arguments.
pub fn named_objects(call: &Call<'_>) -> Vec<u64> {
    let handles = call.api.signature().params.iter().zip(call.args).flat_map(|(param, &raw)| match param.ty {
        Type::Mem => vec![raw],
        Type::Mems(count) => read_words(call, raw, call.args[usize::from(count)]).unwrap_or_default(),
        _ => Vec::new(),
    });
    handles.filter_map(|raw| Some(call.handles.find(raw, Kind::Mem)?.id())).collect()
}

impl Effects {
    pub fn of(call: &Call<'_>, objects: &Objects) -> Self {
        use Api::*;
        let mut effects = Self::default();
        let named = |name| argument(call, name);
        let line = |pointer| rows::line(named(pointer), named("size"));
        let [source, destination] = transfer(call, objects);
        source.into_iter().for_each(|rows| effects.source(objects, rows));
        destination.into_iter().for_each(|rows| effects.destination(objects, rows));
        match call.api {
            clEnqueueSVMMemFill => effects.changes = line("svm_ptr"),
            clEnqueueMemFillINTEL | clEnqueueMemsetINTEL => effects.changes = line("dst_ptr"),
            clEnqueueMapBuffer | clEnqueueMapImage => effects.is_map = true,
            clEnqueueSVMMap | clEnqueueSVMUnmap => effects.changes.extend(objects.svm_at(named("svm_ptr"))),
            clEnqueueSVMMigrateMem => effects.all_svm(objects),
            clEnqueueNDRangeKernel | clEnqueueTask => effects.launch(call, objects),
            clEnqueueNativeKernel | clEnqueueCommandBufferKHR | clEnqueueWaitSemaphoresKHR => effects.anything(),
            _ => {}
        }
        named_objects(call).into_iter().for_each(|id| effects.object(objects, id));
        effects
    }

    /// Coarse-grained SVM is watched all the time, and needs no loan.
    fn source(&mut self, objects: &Objects, rows: Rows) {
        if rows.first().is_some_and(|row| objects.svm_at(row.start).is_none()) {
            self.loans.push((None, rows));
        }
    }

    fn destination(&mut self, objects: &Objects, rows: Rows) {
        // A destination whose rows are not known could be anywhere.
        self.changes.push(rows::hull(&rows).unwrap_or(EVERYTHING));
        if rows.first().is_some_and(|row| objects.svm_at(row.start).is_none()) {
            self.read_back.clone_from(&rows);
        }
        self.source(objects, rows);
    }

    fn launch(&mut self, call: &Call<'_>, objects: &Objects) {
        let kernel = call.handles.find(call.args[1], Kind::Kernel);
        for &argument in
            kernel.and_then(|kernel| objects.kernels.get(&kernel.id())).into_iter().flat_map(|it| it.values())
        {
            match argument {
                Argument::Mem(id) => self.object(objects, id),
                // Where the device is the CPU, a kernel can follow pointers to allocations that it never declared.
                Argument::Pointer(address) if objects.svm_at(address).is_some() => self.all_svm(objects),
                _ => self.anything(),
            }
        }
    }

    fn object(&mut self, objects: &Objects, id: u64) {
        let Some(mem) = objects.mems.get(&id) else { return };
        self.may_need_host |= mem.object_type == CL_MEM_OBJECT_PIPE;
        let maps = objects.maps.iter().filter(|map| map.mem.is_some_and(|(_, root)| root == mem.root));
        self.changes.extend(maps.filter_map(|map| rows::hull(&map.rows)));
        if let Some(hull) = rows::hull(&mem.host) {
            // A runtime that keeps a copy may write all of the parent back.
            let whole = objects.mems.get(&mem.root).and_then(|root| rows::hull(&root.host));
            if objects.svm_at(hull.start).is_some() {
                return self.all_svm(objects);
            }
            self.changes.push(whole.unwrap_or(hull));
            self.loans.push((Some(id), mem.host.clone()));
        }
    }

    fn all_svm(&mut self, objects: &Objects) {
        self.changes.extend(objects.svm.iter().map(|(&start, &end)| start..end));
    }

    fn anything(&mut self) {
        self.changes.push(EVERYTHING);
        self.may_need_host = true;
    }
}

fn rectangle(call: &Call<'_>) -> Option<Rows> {
    let ([x, y, z], size) = (triple(call, "host_origin")?, triple(call, "region")?);
    let row_pitch = argument(call, "host_row_pitch").max(size[0]);
    let slice_pitch = argument(call, "host_slice_pitch").max(row_pitch.checked_mul(size[1])?);
    let offset = z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(row_pitch)?)?.checked_add(x)?;
    Some(rows::rectangle(argument(call, "ptr").checked_add(offset)?, size, row_pitch, slice_pitch))
}

fn pixels(call: &Call<'_>, objects: &Objects) -> Option<Rows> {
    let image = objects.mems.get(&call.handles.find(call.args[1], Kind::Mem)?.id())?;
    Some(image.pixels(argument(call, "ptr"), triple(call, "region")?, call.args[5], call.args[6]))
}
