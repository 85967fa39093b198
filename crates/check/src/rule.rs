//! The rules' ids, severities and pages.

use crate::Severity;

macro_rules! rules {
    ($($variant:ident $id:literal $severity:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Rule {
            $($variant),*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn id(self) -> &'static str {
                match self {
                    $(Self::$variant => $id),*
                }
            }

            /// The rule's page of the manual, in Markdown.
            pub fn page(self) -> &'static str {
                match self {
                    $(Self::$variant => include_str!(concat!("../../../docs/rules/", $id, ".md"))),*
                }
            }

            /// The severity of a certain finding.
            pub fn severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity),*
                }
            }
        }
    };
}

rules! {
    MissingDependency "missing-dependency" Error,
    CrossDeviceWrite "cross-device-write" Error,
    UseWhileMapped "use-while-mapped" Error,
    OverlappingMaps "overlapping-maps" Error,
    UnwaitedTransfer "unwaited-transfer" Error,
    FreeWhileInUse "free-while-in-use" Error,
    UseAfterRelease "use-after-release" Error,
    UseWithoutAcquire "use-without-acquire" Error,
    SharedKernelArgs "shared-kernel-args" Error,
    AliasedImageArgs "aliased-image-args" Error,
    KernelOutOfBounds "kernel-out-of-bounds" Error,
    NeverReady "never-ready" Error,
    ApiError "api-error" Error,
    HostMemoryChanged "host-memory-changed" Error,
    HostAccessUnmapped "host-access-unmapped" Error,
    BlockingWriteAssumed "blocking-write-assumed" Warning,
    PolledNotWaited "polled-not-waited" Warning,
    MissingFlush "missing-flush" Warning,
    UninitializedRead "uninitialized-read" Warning,
    AccessFlags "access-flags" Warning,
    AliasedHostPtr "aliased-host-ptr" Warning,
    BlockingInCallback "blocking-in-callback" Warning,
    Leak "leak" Advice,
    LateSubmit "late-submit" Advice,
    BlockingFlush "blocking-flush" Advice,
    NeedlessWait "needless-wait" Advice,
}

impl Rule {
    /// The paragraph under its page's title.
    pub fn summary(self) -> String {
        self.page().lines().skip(2).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// Whether the fault is that nothing orders [`crate::Occurrence::earlier`], or its unmap, before the command.
    pub fn is_race(self) -> bool {
        use Rule::*;
        matches!(
            self,
            MissingDependency
                | UseWhileMapped
                | OverlappingMaps
                | UnwaitedTransfer
                | CrossDeviceWrite
                | BlockingWriteAssumed
                | PolledNotWaited
        )
    }

    pub fn from_id(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.id() == id)
    }
}
