//! The one table of entry points. The shim's exports, its forwarding and every name come from it.

/// Hands the table to the macro `$consumer`. A row is `Role name(parameter: Type[length parameters], …) -> Returns;`.
///
/// A row marked `#[fetched]` is one that no loader exports.
///
/// A trace names an entry point by its place here, so new rows go at the end.
#[macro_export]
macro_rules! entry_points {
    ($consumer:ident) => {
        $consumer! {
            // Platforms and devices
            Query clGetPlatformIDs(num_entries: Uint, platforms: PlatformsOut[num_entries],
                num_platforms: Pointer) -> Status;
            Query clGetPlatformInfo(platform: Platform, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Query clGetDeviceIDs(platform: Platform, device_type: DeviceType, num_entries: Uint,
                devices: DevicesOut[num_entries], num_devices: Pointer) -> Status;
            Query clGetDeviceInfo(device: Device, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Create clCreateSubDevices(in_device: Device, properties: Pointer, num_devices: Uint,
                out_devices: DevicesOut[num_devices], num_devices_ret: Pointer) -> Status;
            Retain clRetainDevice(device: Device) -> Status;
            Release clReleaseDevice(device: Device) -> Status;
            Query clGetDeviceAndHostTimer(device: Device, device_timestamp: Pointer, host_timestamp: Pointer) -> Status;
            Query clGetHostTimer(device: Device, host_timestamp: Pointer) -> Status;
            Query clGetExtensionFunctionAddress(func_name: Text) -> Address;
            Query clGetExtensionFunctionAddressForPlatform(platform: Platform, func_name: Text) -> Address;

            // Contexts
            Create clCreateContext(properties: Properties, num_devices: Uint, devices: Devices[num_devices],
                pfn_notify: Callback, user_data: Pointer, errcode_ret: StatusOut) -> Context;
            Create clCreateContextFromType(properties: Properties, device_type: DeviceType, pfn_notify: Callback,
                user_data: Pointer, errcode_ret: StatusOut) -> Context;
            Retain clRetainContext(context: Context) -> Status;
            Release clReleaseContext(context: Context) -> Status;
            Query clGetContextInfo(context: Context, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Set clSetContextDestructorCallback(context: Context, pfn_notify: Callback, user_data: Pointer) -> Status;

            // Queues
            Create clCreateCommandQueue(context: Context, device: Device, properties: QueueFlags,
                errcode_ret: StatusOut) -> Queue;
            Create clCreateCommandQueueWithProperties(context: Context, device: Device, properties: Properties,
                errcode_ret: StatusOut) -> Queue;
            Retain clRetainCommandQueue(command_queue: Queue) -> Status;
            Release clReleaseCommandQueue(command_queue: Queue) -> Status;
            Query clGetCommandQueueInfo(command_queue: Queue, param_name: Name, param_value_size: Size,
                param_value: Answer, param_value_size_ret: Pointer) -> Status;
            Set clSetCommandQueueProperty(command_queue: Queue, properties: QueueFlags, enable: Bool,
                old_properties: Pointer) -> Status;
            Set clSetDefaultDeviceCommandQueue(context: Context, device: Device, command_queue: Queue) -> Status;
            Flush clFlush(command_queue: Queue) -> Status;
            Wait clFinish(command_queue: Queue) -> Status;

            // Memory objects
            Create clCreateBuffer(context: Context, flags: MemFlags, size: Size, host_ptr: Pointer,
                errcode_ret: StatusOut) -> Mem;
            Create clCreateBufferWithProperties(context: Context, properties: Properties, flags: MemFlags, size: Size,
                host_ptr: Pointer, errcode_ret: StatusOut) -> Mem;
            Create clCreateSubBuffer(buffer: Mem, flags: MemFlags, buffer_create_type: Name,
                buffer_create_info: BufferRegion, errcode_ret: StatusOut) -> Mem;
            Create clCreateImage(context: Context, flags: MemFlags, image_format: ImageFormat, image_desc: ImageDesc,
                host_ptr: Pointer, errcode_ret: StatusOut) -> Mem;
            Create clCreateImageWithProperties(context: Context, properties: Properties, flags: MemFlags,
                image_format: ImageFormat, image_desc: ImageDesc, host_ptr: Pointer, errcode_ret: StatusOut) -> Mem;
            Create clCreateImage2D(context: Context, flags: MemFlags, image_format: ImageFormat, image_width: Size,
                image_height: Size, image_row_pitch: Size, host_ptr: Pointer, errcode_ret: StatusOut) -> Mem;
            Create clCreateImage3D(context: Context, flags: MemFlags, image_format: ImageFormat, image_width: Size,
                image_height: Size, image_depth: Size, image_row_pitch: Size, image_slice_pitch: Size,
                host_ptr: Pointer, errcode_ret: StatusOut) -> Mem;
            Create clCreatePipe(context: Context, flags: MemFlags, pipe_packet_size: Uint, pipe_max_packets: Uint,
                properties: Properties, errcode_ret: StatusOut) -> Mem;
            Retain clRetainMemObject(memobj: Mem) -> Status;
            Release clReleaseMemObject(memobj: Mem) -> Status;
            Query clGetSupportedImageFormats(context: Context, flags: MemFlags, image_type: Name, num_entries: Uint,
                image_formats: Pointer, num_image_formats: Pointer) -> Status;
            Query clGetMemObjectInfo(memobj: Mem, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Query clGetImageInfo(image: Mem, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Query clGetPipeInfo(pipe: Mem, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Set clSetMemObjectDestructorCallback(memobj: Mem, pfn_notify: Callback, user_data: Pointer) -> Status;
            Create clSVMAlloc(context: Context, flags: MemFlags, size: Size, alignment: Uint) -> Address;
            Other clSVMFree(context: Context, svm_pointer: Pointer) -> Nothing;

            // Samplers
            Create clCreateSampler(context: Context, normalized_coords: Bool, addressing_mode: Name, filter_mode: Name,
                errcode_ret: StatusOut) -> Sampler;
            Create clCreateSamplerWithProperties(context: Context, sampler_properties: Properties,
                errcode_ret: StatusOut) -> Sampler;
            Retain clRetainSampler(sampler: Sampler) -> Status;
            Release clReleaseSampler(sampler: Sampler) -> Status;
            Query clGetSamplerInfo(sampler: Sampler, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;

            // Programs
            Create clCreateProgramWithSource(context: Context, count: Uint, strings: Sources[count, lengths],
                lengths: Sizes[count], errcode_ret: StatusOut) -> Program;
            Create clCreateProgramWithBinary(context: Context, num_devices: Uint, device_list: Devices[num_devices],
                lengths: Sizes[num_devices], binaries: Binaries[num_devices, lengths], binary_status: Pointer,
                errcode_ret: StatusOut) -> Program;
            Create clCreateProgramWithBuiltInKernels(context: Context, num_devices: Uint,
                device_list: Devices[num_devices], kernel_names: Text, errcode_ret: StatusOut) -> Program;
            Create clCreateProgramWithIL(context: Context, il: Il[length], length: Size,
                errcode_ret: StatusOut) -> Program;
            Retain clRetainProgram(program: Program) -> Status;
            Release clReleaseProgram(program: Program) -> Status;
            Build clBuildProgram(program: Program, num_devices: Uint, device_list: Devices[num_devices], options: Text,
                pfn_notify: Callback, user_data: Pointer) -> Status;
            Build clCompileProgram(program: Program, num_devices: Uint, device_list: Devices[num_devices],
                options: Text, num_input_headers: Uint, input_headers: Programs[num_input_headers],
                header_include_names: Texts[num_input_headers], pfn_notify: Callback, user_data: Pointer) -> Status;
            Build clLinkProgram(context: Context, num_devices: Uint, device_list: Devices[num_devices], options: Text,
                num_input_programs: Uint, input_programs: Programs[num_input_programs], pfn_notify: Callback,
                user_data: Pointer, errcode_ret: StatusOut) -> Program;
            Set clSetProgramReleaseCallback(program: Program, pfn_notify: Callback, user_data: Pointer) -> Status;
            Set clSetProgramSpecializationConstant(program: Program, spec_id: Uint, spec_size: Size,
                spec_value: Bytes[spec_size]) -> Status;
            Other clUnloadCompiler() -> Status;
            Other clUnloadPlatformCompiler(platform: Platform) -> Status;
            Query clGetProgramInfo(program: Program, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Query clGetProgramBuildInfo(program: Program, device: Device, param_name: Name, param_value_size: Size,
                param_value: Answer, param_value_size_ret: Pointer) -> Status;

            // Kernels
            Create clCreateKernel(program: Program, kernel_name: Text, errcode_ret: StatusOut) -> Kernel;
            Create clCreateKernelsInProgram(program: Program, num_kernels: Uint, kernels: KernelsOut[num_kernels],
                num_kernels_ret: Pointer) -> Status;
            Create clCloneKernel(source_kernel: Kernel, errcode_ret: StatusOut) -> Kernel;
            Retain clRetainKernel(kernel: Kernel) -> Status;
            Release clReleaseKernel(kernel: Kernel) -> Status;
            Set clSetKernelArg(kernel: Kernel, arg_index: Uint, arg_size: Size, arg_value: Bytes[arg_size]) -> Status;
            Set clSetKernelArgSVMPointer(kernel: Kernel, arg_index: Uint, arg_value: Pointer) -> Status;
            Set clSetKernelExecInfo(kernel: Kernel, param_name: Name, param_value_size: Size,
                param_value: Bytes[param_value_size]) -> Status;
            Query clGetKernelInfo(kernel: Kernel, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Query clGetKernelArgInfo(kernel: Kernel, arg_index: Uint, param_name: Name, param_value_size: Size,
                param_value: Answer, param_value_size_ret: Pointer) -> Status;
            Query clGetKernelWorkGroupInfo(kernel: Kernel, device: Device, param_name: Name, param_value_size: Size,
                param_value: Answer, param_value_size_ret: Pointer) -> Status;
            Query clGetKernelSubGroupInfo(kernel: Kernel, device: Device, param_name: Name, input_value_size: Size,
                input_value: Pointer, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;

            // Events
            Wait clWaitForEvents(num_events: Uint, event_list: Events[num_events]) -> Status;
            Query clGetEventInfo(event: Event, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Create clCreateUserEvent(context: Context, errcode_ret: StatusOut) -> Event;
            Retain clRetainEvent(event: Event) -> Status;
            Release clReleaseEvent(event: Event) -> Status;
            Set clSetUserEventStatus(event: Event, execution_status: Status) -> Status;
            Set clSetEventCallback(event: Event, command_exec_callback_type: Status, pfn_notify: Callback,
                user_data: Pointer) -> Status;
            Query clGetEventProfilingInfo(event: Event, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;

            // Commands
            Enqueue clEnqueueReadBuffer(command_queue: Queue, buffer: Mem, blocking_read: Blocking, offset: Size,
                size: Size, ptr: Pointer, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueWriteBuffer(command_queue: Queue, buffer: Mem, blocking_write: Blocking, offset: Size,
                size: Size, ptr: Pointer, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueReadBufferRect(command_queue: Queue, buffer: Mem, blocking_read: Blocking,
                buffer_origin: Triple, host_origin: Triple, region: Triple, buffer_row_pitch: Size,
                buffer_slice_pitch: Size, host_row_pitch: Size, host_slice_pitch: Size, ptr: Pointer,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueWriteBufferRect(command_queue: Queue, buffer: Mem, blocking_write: Blocking,
                buffer_origin: Triple, host_origin: Triple, region: Triple, buffer_row_pitch: Size,
                buffer_slice_pitch: Size, host_row_pitch: Size, host_slice_pitch: Size, ptr: Pointer,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueFillBuffer(command_queue: Queue, buffer: Mem, pattern: Pointer, pattern_size: Size,
                offset: Size, size: Size, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueCopyBuffer(command_queue: Queue, src_buffer: Mem, dst_buffer: Mem, src_offset: Size,
                dst_offset: Size, size: Size, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueCopyBufferRect(command_queue: Queue, src_buffer: Mem, dst_buffer: Mem, src_origin: Triple,
                dst_origin: Triple, region: Triple, src_row_pitch: Size, src_slice_pitch: Size, dst_row_pitch: Size,
                dst_slice_pitch: Size, num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueReadImage(command_queue: Queue, image: Mem, blocking_read: Blocking, origin: Origin[image],
                region: Triple, row_pitch: Size, slice_pitch: Size, ptr: Pointer, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueWriteImage(command_queue: Queue, image: Mem, blocking_write: Blocking,
                origin: Origin[image], region: Triple, input_row_pitch: Size, input_slice_pitch: Size, ptr: Pointer,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueFillImage(command_queue: Queue, image: Mem, fill_color: Pointer, origin: Origin[image],
                region: Triple, num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueCopyImage(command_queue: Queue, src_image: Mem, dst_image: Mem,
                src_origin: Origin[src_image], dst_origin: Origin[dst_image], region: Triple,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueCopyImageToBuffer(command_queue: Queue, src_image: Mem, dst_buffer: Mem,
                src_origin: Origin[src_image], region: Triple, dst_offset: Size, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueCopyBufferToImage(command_queue: Queue, src_buffer: Mem, dst_image: Mem, src_offset: Size,
                dst_origin: Origin[dst_image], region: Triple, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueMapBuffer(command_queue: Queue, buffer: Mem, blocking_map: Blocking, map_flags: MapFlags,
                offset: Size, size: Size, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut, errcode_ret: StatusOut) -> Address;
            Enqueue clEnqueueMapImage(command_queue: Queue, image: Mem, blocking_map: Blocking, map_flags: MapFlags,
                origin: Origin[image], region: Triple, image_row_pitch: Pointer, image_slice_pitch: Pointer,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list], event: EventOut,
                errcode_ret: StatusOut) -> Address;
            Enqueue clEnqueueUnmapMemObject(command_queue: Queue, memobj: Mem, mapped_ptr: Pointer,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueMigrateMemObjects(command_queue: Queue, num_mem_objects: Uint,
                mem_objects: Mems[num_mem_objects], flags: MigrationFlags, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueNDRangeKernel(command_queue: Queue, kernel: Kernel, work_dim: Uint,
                global_work_offset: Sizes[work_dim], global_work_size: Sizes[work_dim],
                local_work_size: Sizes[work_dim], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueTask(command_queue: Queue, kernel: Kernel, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueNativeKernel(command_queue: Queue, user_func: Callback, args: Pointer, cb_args: Size,
                num_mem_objects: Uint, mem_list: Mems[num_mem_objects], args_mem_loc: Pointer,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueMarker(command_queue: Queue, event: EventOut) -> Status;
            Enqueue clEnqueueWaitForEvents(command_queue: Queue, num_events: Uint,
                event_list: Events[num_events]) -> Status;
            Enqueue clEnqueueBarrier(command_queue: Queue) -> Status;
            Enqueue clEnqueueMarkerWithWaitList(command_queue: Queue, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueBarrierWithWaitList(command_queue: Queue, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueSVMFree(command_queue: Queue, num_svm_pointers: Uint,
                svm_pointers: Pointers[num_svm_pointers], pfn_free_func: Callback, user_data: Pointer,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueSVMMemcpy(command_queue: Queue, blocking_copy: Blocking, dst_ptr: Pointer,
                src_ptr: Pointer, size: Size, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueSVMMemFill(command_queue: Queue, svm_ptr: Pointer, pattern: Pointer, pattern_size: Size,
                size: Size, num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueSVMMap(command_queue: Queue, blocking_map: Blocking, flags: MapFlags, svm_ptr: Pointer,
                size: Size, num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueSVMUnmap(command_queue: Queue, svm_ptr: Pointer, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueSVMMigrateMem(command_queue: Queue, num_svm_pointers: Uint,
                svm_pointers: Pointers[num_svm_pointers], sizes: Sizes[num_svm_pointers], flags: MigrationFlags,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;

            // Extensions that loaders export
            Create clCreateSubDevicesEXT(in_device: Device, properties: Pointer, num_devices: Uint,
                out_devices: DevicesOut[num_devices], num_devices_ret: Pointer) -> Status;
            Retain clRetainDeviceEXT(device: Device) -> Status;
            Release clReleaseDeviceEXT(device: Device) -> Status;
            Query clGetKernelSubGroupInfoKHR(kernel: Kernel, device: Device, param_name: Name, input_value_size: Size,
                input_value: Pointer, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Create clCreateFromGLBuffer(context: Context, flags: MemFlags, bufobj: Uint, errcode_ret: StatusOut) -> Mem;
            Create clCreateFromGLTexture(context: Context, flags: MemFlags, target: Uint, miplevel: Uint, texture: Uint,
                errcode_ret: StatusOut) -> Mem;
            Create clCreateFromGLTexture2D(context: Context, flags: MemFlags, target: Uint, miplevel: Uint,
                texture: Uint, errcode_ret: StatusOut) -> Mem;
            Create clCreateFromGLTexture3D(context: Context, flags: MemFlags, target: Uint, miplevel: Uint,
                texture: Uint, errcode_ret: StatusOut) -> Mem;
            Create clCreateFromGLRenderbuffer(context: Context, flags: MemFlags, renderbuffer: Uint,
                errcode_ret: StatusOut) -> Mem;
            Create clCreateEventFromGLsyncKHR(context: Context, sync: Pointer, errcode_ret: StatusOut) -> Event;
            Query clGetGLObjectInfo(memobj: Mem, gl_object_type: Pointer, gl_object_name: Pointer) -> Status;
            Query clGetGLTextureInfo(memobj: Mem, param_name: Name, param_value_size: Size, param_value: Answer,
                param_value_size_ret: Pointer) -> Status;
            Query clGetGLContextInfoKHR(properties: Properties, param_name: Name, param_value_size: Size,
                param_value: Answer, param_value_size_ret: Pointer) -> Status;
            Enqueue clEnqueueAcquireGLObjects(command_queue: Queue, num_objects: Uint, mem_objects: Mems[num_objects],
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Enqueue clEnqueueReleaseGLObjects(command_queue: Queue, num_objects: Uint, mem_objects: Mems[num_objects],
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            Create clCreateFromEGLImageKHR(context: Context, egl_display: Pointer, egl_image: Pointer, flags: MemFlags,
                properties: Properties, errcode_ret: StatusOut) -> Mem;
            Create clCreateEventFromEGLSyncKHR(context: Context, sync: Pointer, display: Pointer,
                errcode_ret: StatusOut) -> Event;
            Enqueue clEnqueueAcquireEGLObjectsKHR(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            Enqueue clEnqueueReleaseEGLObjectsKHR(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;

            // The program's callbacks
            Callback event_callback(event: Event, event_command_status: Status,
                command_exec_callback_type: Status) -> Nothing;
            Callback mem_destructor_callback(memobj: Mem) -> Nothing;
            Callback context_callback(errinfo: Text) -> Nothing;
            Callback context_destructor_callback(context: Context) -> Nothing;
            Callback build_callback(program: Program) -> Nothing;
            Callback program_release_callback(program: Program) -> Nothing;
            Callback svm_free_callback(command_queue: Queue, first_svm_pointer: Pointer) -> Nothing;
            Callback native_kernel() -> Nothing;

            // OpenCL 3.1
            Query clGetKernelSuggestedLocalWorkSize(command_queue: Queue, kernel: Kernel, work_dim: Uint,
                global_work_offset: Sizes[work_dim], global_work_size: Sizes[work_dim],
                suggested_local_work_size: Pointer) -> Status;

            // Extensions that are only fetched by name
            #[fetched] Query clGetKernelSuggestedLocalWorkSizeKHR(command_queue: Queue, kernel: Kernel, work_dim: Uint,
                global_work_offset: Sizes[work_dim], global_work_size: Sizes[work_dim],
                suggested_local_work_size: Pointer) -> Status;
            #[fetched] Create clCreateCommandQueueWithPropertiesKHR(context: Context, device: Device,
                properties: Properties, errcode_ret: StatusOut) -> Queue;
            #[fetched] Create clCreateProgramWithILKHR(context: Context, il: Il[length], length: Size,
                errcode_ret: StatusOut) -> Program;
            #[fetched] Enqueue clEnqueueAcquireExternalMemObjectsKHR(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueReleaseExternalMemObjectsKHR(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Create clCreateBufferWithPropertiesINTEL(context: Context, properties: Properties,
                flags: MemFlags, size: Size, host_ptr: Pointer, errcode_ret: StatusOut) -> Mem;

            // cl_intel_unified_shared_memory
            #[fetched] Create clHostMemAllocINTEL(context: Context, properties: Properties, size: Size, alignment: Uint,
                errcode_ret: StatusOut) -> Address;
            #[fetched] Create clDeviceMemAllocINTEL(context: Context, device: Device, properties: Properties,
                size: Size, alignment: Uint, errcode_ret: StatusOut) -> Address;
            #[fetched] Create clSharedMemAllocINTEL(context: Context, device: Device, properties: Properties,
                size: Size, alignment: Uint, errcode_ret: StatusOut) -> Address;
            #[fetched] Other clMemFreeINTEL(context: Context, ptr: Pointer) -> Status;
            #[fetched] Other clMemBlockingFreeINTEL(context: Context, ptr: Pointer) -> Status;
            #[fetched] Query clGetMemAllocInfoINTEL(context: Context, ptr: Pointer, param_name: Name,
                param_value_size: Size, param_value: Answer, param_value_size_ret: Pointer) -> Status;
            #[fetched] Set clSetKernelArgMemPointerINTEL(kernel: Kernel, arg_index: Uint, arg_value: Pointer) -> Status;
            #[fetched] Enqueue clEnqueueMemFillINTEL(command_queue: Queue, dst_ptr: Pointer, pattern: Pointer,
                pattern_size: Size, size: Size, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueMemsetINTEL(command_queue: Queue, dst_ptr: Pointer, value: Uint, size: Size,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueMemcpyINTEL(command_queue: Queue, blocking: Blocking, dst_ptr: Pointer,
                src_ptr: Pointer, size: Size, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueMemAdviseINTEL(command_queue: Queue, ptr: Pointer, size: Size, advice: Uint,
                num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueMigrateMemINTEL(command_queue: Queue, ptr: Pointer, size: Size,
                flags: MigrationFlags, num_events_in_wait_list: Uint, event_wait_list: Events[num_events_in_wait_list],
                event: EventOut) -> Status;

            // cl_khr_semaphore
            #[fetched] Create clCreateSemaphoreWithPropertiesKHR(context: Context, sema_props: Properties,
                errcode_ret: StatusOut) -> Semaphore;
            #[fetched] Retain clRetainSemaphoreKHR(sema_object: Semaphore) -> Status;
            #[fetched] Release clReleaseSemaphoreKHR(sema_object: Semaphore) -> Status;
            #[fetched] Query clGetSemaphoreInfoKHR(sema_object: Semaphore, param_name: Name, param_value_size: Size,
                param_value: Answer, param_value_size_ret: Pointer) -> Status;
            #[fetched] Enqueue clEnqueueWaitSemaphoresKHR(command_queue: Queue, num_sema_objects: Uint,
                sema_objects: Semaphores[num_sema_objects], sema_payload_list: Pointer, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueSignalSemaphoresKHR(command_queue: Queue, num_sema_objects: Uint,
                sema_objects: Semaphores[num_sema_objects], sema_payload_list: Pointer, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;

            // cl_khr_command_buffer, as of 0.9.5. A command's parameters are named as those of its enqueue are.
            #[fetched] Create clCreateCommandBufferKHR(num_queues: Uint, queues: Queues[num_queues],
                properties: Properties, errcode_ret: StatusOut) -> CommandBuffer;
            #[fetched] Create clRemapCommandBufferKHR(command_buffer: CommandBuffer, automatic: Bool, num_queues: Uint,
                queues: Queues[num_queues], num_handles: Uint, handles: Pointer, handles_ret: Pointer,
                errcode_ret: StatusOut) -> CommandBuffer;
            #[fetched] Retain clRetainCommandBufferKHR(command_buffer: CommandBuffer) -> Status;
            #[fetched] Release clReleaseCommandBufferKHR(command_buffer: CommandBuffer) -> Status;
            #[fetched] Query clGetCommandBufferInfoKHR(command_buffer: CommandBuffer, param_name: Name,
                param_value_size: Size, param_value: Answer, param_value_size_ret: Pointer) -> Status;
            #[fetched] Set clFinalizeCommandBufferKHR(command_buffer: CommandBuffer) -> Status;
            // Its second parameter was once a pointer and its last, so all are passed on as whole words.
            #[fetched] Set clUpdateMutableCommandsKHR(command_buffer: CommandBuffer, num_configs: Pointer,
                config_types: Pointer, configs: Pointer) -> Status;
            #[fetched] Enqueue clEnqueueCommandBufferKHR(num_queues: Uint, queues: Queues[num_queues],
                command_buffer: CommandBuffer, num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Record clCommandBarrierWithWaitListKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, num_sync_points_in_wait_list: Uint,
                sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list], sync_point: SyncPointOut,
                mutable_handle: Pointer) -> Status;
            #[fetched] Record clCommandCopyBufferKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, src_buffer: Mem, dst_buffer: Mem, src_offset: Size, dst_offset: Size,
                size: Size, num_sync_points_in_wait_list: Uint,
                sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list], sync_point: SyncPointOut,
                mutable_handle: Pointer) -> Status;
            #[fetched] Record clCommandCopyBufferRectKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, src_buffer: Mem, dst_buffer: Mem, src_origin: Triple, dst_origin: Triple,
                region: Triple, src_row_pitch: Size, src_slice_pitch: Size, dst_row_pitch: Size, dst_slice_pitch: Size,
                num_sync_points_in_wait_list: Uint, sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list],
                sync_point: SyncPointOut, mutable_handle: Pointer) -> Status;
            #[fetched] Record clCommandCopyBufferToImageKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, src_buffer: Mem, dst_image: Mem, src_offset: Size,
                dst_origin: Origin[dst_image], region: Triple, num_sync_points_in_wait_list: Uint,
                sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list], sync_point: SyncPointOut,
                mutable_handle: Pointer) -> Status;
            #[fetched] Record clCommandCopyImageKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, src_image: Mem, dst_image: Mem, src_origin: Origin[src_image],
                dst_origin: Origin[dst_image], region: Triple, num_sync_points_in_wait_list: Uint,
                sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list], sync_point: SyncPointOut,
                mutable_handle: Pointer) -> Status;
            #[fetched] Record clCommandCopyImageToBufferKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, src_image: Mem, dst_buffer: Mem, src_origin: Origin[src_image], region: Triple,
                dst_offset: Size, num_sync_points_in_wait_list: Uint,
                sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list], sync_point: SyncPointOut,
                mutable_handle: Pointer) -> Status;
            #[fetched] Record clCommandFillBufferKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, buffer: Mem, pattern: Pointer, pattern_size: Size, offset: Size, size: Size,
                num_sync_points_in_wait_list: Uint, sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list],
                sync_point: SyncPointOut, mutable_handle: Pointer) -> Status;
            #[fetched] Record clCommandFillImageKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, image: Mem, fill_color: Pointer, origin: Origin[image], region: Triple,
                num_sync_points_in_wait_list: Uint, sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list],
                sync_point: SyncPointOut, mutable_handle: Pointer) -> Status;
            #[fetched] Record clCommandNDRangeKernelKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, kernel: Kernel, work_dim: Uint, global_work_offset: Sizes[work_dim],
                global_work_size: Sizes[work_dim], local_work_size: Sizes[work_dim], num_sync_points_in_wait_list: Uint,
                sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list], sync_point: SyncPointOut,
                mutable_handle: Pointer) -> Status;
            #[fetched] Record clCommandSVMMemcpyKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, dst_ptr: Pointer, src_ptr: Pointer, size: Size,
                num_sync_points_in_wait_list: Uint, sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list],
                sync_point: SyncPointOut, mutable_handle: Pointer) -> Status;
            #[fetched] Record clCommandSVMMemFillKHR(command_buffer: CommandBuffer, command_queue: Queue,
                properties: Properties, svm_ptr: Pointer, pattern: Pointer, pattern_size: Size, size: Size,
                num_sync_points_in_wait_list: Uint, sync_point_wait_list: SyncPoints[num_sync_points_in_wait_list],
                sync_point: SyncPointOut, mutable_handle: Pointer) -> Status;

            // What a reader puts in place of a row that its table lacks
            #[fetched] Other unknown_entry_point() -> Status;

            // cl_ext_buffer_device_address
            #[fetched] Set clSetKernelArgDevicePointerEXT(kernel: Kernel, arg_index: Uint,
                arg_value: Pointer) -> Status;

            // Sharing with Direct3D and VA-API
            #[fetched] Create clCreateFromD3D10BufferKHR(context: Context, flags: MemFlags, resource: Pointer,
                errcode_ret: StatusOut) -> Mem;
            #[fetched] Create clCreateFromD3D10Texture2DKHR(context: Context, flags: MemFlags, resource: Pointer,
                subresource: Uint, errcode_ret: StatusOut) -> Mem;
            #[fetched] Create clCreateFromD3D10Texture3DKHR(context: Context, flags: MemFlags, resource: Pointer,
                subresource: Uint, errcode_ret: StatusOut) -> Mem;
            #[fetched] Create clCreateFromD3D11BufferKHR(context: Context, flags: MemFlags, resource: Pointer,
                errcode_ret: StatusOut) -> Mem;
            #[fetched] Create clCreateFromD3D11Texture2DKHR(context: Context, flags: MemFlags, resource: Pointer,
                subresource: Uint, errcode_ret: StatusOut) -> Mem;
            #[fetched] Create clCreateFromD3D11Texture3DKHR(context: Context, flags: MemFlags, resource: Pointer,
                subresource: Uint, errcode_ret: StatusOut) -> Mem;
            #[fetched] Create clCreateFromDX9MediaSurfaceKHR(context: Context, flags: MemFlags, adapter_type: Name,
                surface_info: Pointer, plane: Uint, errcode_ret: StatusOut) -> Mem;
            #[fetched] Create clCreateFromDX9MediaSurfaceINTEL(context: Context, flags: MemFlags, resource: Pointer,
                shared_handle: Pointer, plane: Uint, errcode_ret: StatusOut) -> Mem;
            #[fetched] Create clCreateFromVA_APIMediaSurfaceINTEL(context: Context, flags: MemFlags, surface: Pointer,
                plane: Uint, errcode_ret: StatusOut) -> Mem;
            #[fetched] Enqueue clEnqueueAcquireD3D10ObjectsKHR(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueReleaseD3D10ObjectsKHR(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueAcquireD3D11ObjectsKHR(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueReleaseD3D11ObjectsKHR(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueAcquireDX9MediaSurfacesKHR(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueReleaseDX9MediaSurfacesKHR(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueAcquireDX9ObjectsINTEL(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueReleaseDX9ObjectsINTEL(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueAcquireVA_APIMediaSurfacesINTEL(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;
            #[fetched] Enqueue clEnqueueReleaseVA_APIMediaSurfacesINTEL(command_queue: Queue, num_objects: Uint,
                mem_objects: Mems[num_objects], num_events_in_wait_list: Uint,
                event_wait_list: Events[num_events_in_wait_list], event: EventOut) -> Status;

            // cl_arm_import_memory
            #[fetched] Create clImportMemoryARM(context: Context, flags: MemFlags, properties: Properties,
                memory: Pointer, size: Size, errcode_ret: StatusOut) -> Mem;

            // cl_khr_unified_svm
            #[fetched] Create clSVMAllocWithPropertiesKHR(context: Context, properties: Properties,
                svm_type_index: Uint, size: Size, errcode_ret: StatusOut) -> Address;
            #[fetched] Other clSVMFreeWithPropertiesKHR(context: Context, properties: Properties, flags: Size,
                ptr: Pointer) -> Status;
        }
    };
}
