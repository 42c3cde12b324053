--  Ada names: packages, overloading, an operator, a generic, a protected object and a task.
with Ada.Text_IO;

procedure Shop is
   package Till is
      type Coin is null record;
      procedure Open (Count : Integer);
      procedure Open (Count : Boolean);
      function "+" (Left, Right : Coin) return Coin;
   end Till;

   generic
   procedure Rest;

   procedure Rest is
   begin
      Ada.Text_IO.Put_Line ("ready");
      Ada.Text_IO.Flush;
      delay 1000.0;
   end Rest;

   procedure Nap is new Rest;

   protected Safe is
      procedure Lock;
   end Safe;

   protected body Safe is
      procedure Lock is
      begin
         Nap;
      end Lock;
   end Safe;

   package body Till is
      procedure Open (Count : Integer) is
      begin
         Open (Count > 0);
      end Open;

      procedure Open (Count : Boolean) is
         Purse : Coin;
      begin
         Purse := Purse + Purse;
      end Open;

      function "+" (Left, Right : Coin) return Coin is
      begin
         Safe.Lock;
         return Left;
      end "+";
   end Till;

   task Clerk;

   task body Clerk is
   begin
      Till.Open (1);
   end Clerk;
begin
   delay 1000.0;
end Shop;
