//! Identities that hold across a whole trace, and the tables that they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($int:ty),)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub $int);

        impl Id for $name {
            fn from_index(index: usize) -> Self {
                Self(index as $int)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }

        /// People count from 1.
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                (self.0 + 1).fmt(f)
            }
        }
    )*};
}

ids! {
    /// Counts calls and callbacks in the order of their entries.
    CallId(u64),
    /// Counts enqueue calls in the order of their entries. A failed one uses up its number.
    CommandId(u64),
    UserEventId(u64),
    ProcessId(u32),
    ThreadId(u32),
    DeviceId(u32),
    ContextId(u32),
    QueueId(u32),
    /// A buffer, an image, a pipe, or an SVM or USM allocation.
    MemId(u32),
    SamplerId(u32),
    SemaphoreId(u32),
    CommandBufferId(u32),
    ProgramId(u32),
    KernelId(u32),
    /// A kernel function of one source and one set of options, however many kernel objects were made of it.
    FunctionId(u32),
    StackId(u32),
    /// A line of source, or an address where there is no debug information.
    SiteId(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Event {
    Command(CommandId),
    User(UserEventId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Device(DeviceId),
    Context(ContextId),
    Queue(QueueId),
    Mem(MemId),
    Sampler(SamplerId),
    Semaphore(SemaphoreId),
    CommandBuffer(CommandBufferId),
    Program(ProgramId),
    Kernel(KernelId),
    Event(Event),
}

/// A list that only grows, indexed by one kind of id.
#[derive(Clone, Debug)]
pub struct Table<I, T> {
    items: Vec<T>,
    id: PhantomData<I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self { items: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T> Table<I, T> {
    pub fn push(&mut self, item: T) -> I {
        self.items.push(item);
        I::from_index(self.items.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.items.get(id.index())
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + ExactSizeIterator {
        self.items.iter().enumerate().map(|(index, item)| (I::from_index(index), item))
    }

    /// For a table that holds something about the items of another: grows to reach `id`.
    #[inline]
    pub fn entry(&mut self, id: I) -> &mut T
    where
        T: Default,
    {
        if id.index() >= self.items.len() {
            self.grow(id);
        }
        &mut self.items[id.index()]
    }

    #[cold]
    fn grow(&mut self, id: I)
    where
        T: Default,
    {
        self.items.resize_with(id.index() + 1, T::default);
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.index()]
    }
}
