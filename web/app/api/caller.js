// Who is signed in. The key is kept in session storage and not in a cookie, so no cross-site request sends it.
/** @import { Caller } from "../types.js" */

const STORAGE_KEY = "airlock-key";
const OPERATOR_TENANT = "default";

/** @type {Caller | undefined} */
let caller;
let reason = "";
let notify = () => {};

/** @param {() => void} listener */
export function onCallerChange(listener) {
  notify = listener;
}

export const apiKey = () => sessionStorage.getItem(STORAGE_KEY);

/** @param {string} key */
export const storeKey = (key) => sessionStorage.setItem(STORAGE_KEY, key);

/** @param {Caller} value */
export function setCaller(value) {
  caller = value;
  reason = "";
  notify();
}

/** @param {string} why Empty if the user chose to sign out. */
export function signOut(why) {
  sessionStorage.removeItem(STORAGE_KEY);
  caller = undefined;
  reason = why;
  notify();
}

export const signedIn = () => caller;
export const signOutReason = () => reason;

// These only choose what to offer. The server enforces the roles.
export const isReadOnly = () => caller?.key.role === "read_only";
export const isAdmin = () => caller?.key.role === "admin";
export const isOperator = () => caller?.tenant.name === OPERATOR_TENANT;
