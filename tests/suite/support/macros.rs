/// Lists a module's tests, each with what it needs beyond the backends.
macro_rules! tests {
    ($($name:ident $([$($need:ident),*])?),* $(,)?) => {
        pub fn tests() -> Vec<$crate::support::Test> {
            vec![$($crate::support::Test {
                name: format!("{}::{}", module_path!().trim_start_matches("suite::"), stringify!($name)),
                needs: vec![$($($crate::support::Need::$need),*)?],
                run: || Box::pin($name()),
            }),*]
        }
    };
}

/// Waits until an expression is true.
macro_rules! until {
    ($condition:expr $(, $($context:tt)+)?) => {{
        let mut patience = $crate::support::Patience::new();
        while !$condition {
            assert!(patience.wait().await, "never true: {} {}", stringify!($condition), String::new() $(+ &format!($($context)+))?);
        }
    }};
}
