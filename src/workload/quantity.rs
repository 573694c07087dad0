//! Kubernetes quantities, such as `250m` and `1Gi`.

use serde_json::Value;

pub fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let binary =
        ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(suffix, power)| (suffix, 1024_f64.powi(power)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
        .into_iter()
        .zip(-3..)
        .map(|(suffix, power)| (suffix, 1000_f64.powi(power)));
    let scaled = |(suffix, factor): (&str, f64)| Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * factor);
    binary.chain(decimal).find_map(scaled).filter(|number| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_suffix_is_read() {
        let read = ["250m", "2", "1.5Gi", "1e3", "2E", "5000000n", "NaN", "1 Gi"].map(|text| quantity(&text.into()));
        assert_eq!(
            read,
            [Some(0.25), Some(2.0), Some(1_610_612_736.0), Some(1e3), Some(2e18), Some(0.005), None, None]
        );
    }
}
