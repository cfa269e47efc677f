//! The check against right and wrong products.

use super::*;

const SHAPE: Projection = Projection {
    dtype: Dtype::Bf16,
    formulation: Formulation::Linear,
    tokens: 3,
    layers: 2,
    in_features: 100,
    out_features: 50,
    input_stride_factor: 2,
};

/// An operand as a device gets it: in parts that start anywhere.
fn written(operand: Operand, region: Region) -> Vec<f64> {
    let mut bytes = vec![0; region.bytes as usize];
    for (part, at) in bytes.chunks_mut(26).zip((0..).step_by(26)) {
        SHAPE.fill(operand, at, part);
    }
    bytes.chunks(2).map(|element| decode(SHAPE.dtype, element)).collect()
}

/// The textbook product of the written operands.
fn product(weights: Operand, stride: usize) -> Vec<f64> {
    let regions = SHAPE.products()[0];
    let (input, weights) =
        (written(Operand::Input, regions.input), written(weights, regions.weights));
    let dot = |token: usize, row: &[f64]| -> f64 {
        row.iter().zip(&input[token * stride..]).map(|(a, b)| a * b).sum()
    };
    (0..3).flat_map(|token| weights.chunks(100).map(move |row| dot(token, row))).collect()
}

fn right(layer: u32, sign: Sign) -> Vec<f64> {
    product(Operand::Weights(layer, sign), 200)
}

fn verdict(sign: Sign, own: &[f64], other: &[f64]) -> Option<String> {
    let [own, other] = [own, other].map(|values| {
        Vec::from_iter(values.iter().flat_map(|&value| bf16::from_f64(value).to_ne_bytes()))
    });
    SHAPE.check(0, sign, 0, &own, &other)
}

#[test]
fn a_right_product_passes_with_either_sign() {
    for sign in [Sign::Seeded, Sign::Negated] {
        assert_eq!(verdict(sign, &right(0, sign), &right(0, Sign::Seeded)), None);
    }
}

#[test]
fn a_mistake_that_both_formulations_share_is_caught() {
    let dense_rows = product(Operand::Weights(0, Sign::Seeded), 100);
    for wrong in [right(1, Sign::Seeded), dense_rows, vec![0.0; 150]] {
        assert!(verdict(Sign::Seeded, &wrong, &wrong).is_some());
    }
}

#[test]
fn any_one_wrong_element_is_reported_for_its_own_formulation() {
    let right = right(0, Sign::Seeded);
    for (index, error) in (0..150).zip([0.1, f64::NAN, f64::INFINITY].into_iter().cycle()) {
        let mut wrong = right.clone();
        wrong[index] += error;
        let place = format!("layer 0, token {}, feature {}:", index / 50, index % 50);
        assert!(verdict(Sign::Seeded, &wrong, &right).unwrap().starts_with(&place));
        assert_eq!(verdict(Sign::Seeded, &right, &wrong), None);
    }
}

#[test]
fn two_that_are_near_the_reference_must_still_agree() {
    let right = right(0, Sign::Seeded);
    let shifted = |by: f64| Vec::from_iter(right.iter().map(|value| value + by));
    let found = verdict(Sign::Seeded, &shifted(0.012), &shifted(-0.012)).unwrap();
    assert!(found.ends_with("of `batched`"), "{found}");
}

#[test]
fn stale_weights_are_named() {
    let stale = right(0, Sign::Seeded);
    assert!(verdict(Sign::Negated, &stale, &stale).unwrap().contains("the old ones were used"));
}

#[test]
fn no_two_matrices_overlap() {
    let (own, other) = (SHAPE.products(), SHAPE.other_products());
    let weights = own.iter().map(|product| product.weights);
    let outputs = own.iter().chain(&other).map(|product| product.output);
    let regions = Vec::from_iter([own[0].input].into_iter().chain(weights).chain(outputs));
    assert!(regions.windows(2).all(|pair| pair[0].end() <= pair[1].offset));
    assert_eq!(regions[6].end(), SHAPE.arena_bytes());
}
